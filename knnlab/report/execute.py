"""Running notebooks through papermill, each in its own kernel, and reusing earlier runs of ours.

We know all the inputs of our own chapters, and none of a user's notebook.
"""

from __future__ import annotations

import copy
import hashlib
import json
import logging
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager
from nbformat import NotebookNode

from knnlab.datasets.remote import data_folders
from knnlab.export.outline import language_of
from knnlab.report.chapters import PATHS, Chapter
from knnlab.system.errors import BuildError
from knnlab.system.files import write_together
from knnlab.system.places import KNN_CORE, PACKAGE, SONAR
from knnlab.system.timing import hardware

KERNEL = "knnlab-build"
START_UP = Path(__file__).with_name("startup.py")
GUARD = Path(__file__).with_name("guard.py")
# Idle threads of BLAS and OpenMP would keep a core from the other process.
NO_SPINNING = {"OPENBLAS_THREAD_TIMEOUT": "4", "OMP_WAIT_POLICY": "passive"}
LONG_CELL = 10  # seconds, after which a running cell is named
LISTEN = 0.1  # seconds between looks for Ctrl-C and for long cells
USE_SAVED = (
    "\nto print the outputs that are saved in it, give --no-run, or run = false in report.toml"
)

logging.getLogger("papermill").addHandler(logging.NullHandler())  # its errors are worded here


def _start_kernel(chapter: Chapter, folder: Path, shares_cores: bool) -> KernelManager:
    """Use our own kernel and profile, so that the user's Jupyter set-up cannot swap the Python."""
    (folder / KERNEL).mkdir(parents=True)
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (folder / KERNEL / "kernel.json").write_text(json.dumps({"argv": argv}))
    environment = os.environ | {
        "IPYTHONDIR": str(folder),
        "KNN_DATA_DIR": os.pathsep.join(map(str, data_folders())),
        "KNNLAB_BUILD": "1",
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",
        "PYTHONSTARTUP": str(START_UP),
        "TQDM_DISABLE": "1",
    }
    if shares_cores:
        environment |= NO_SPINNING
    if chapter.is_ours or chapter.missing:
        environment["KNN_OFFLINE"] = "1"  # whatever can be downloaded has been by now
    kernel = KernelManager(
        kernel_name=KERNEL,
        kernel_spec_manager=KernelSpecManager(kernel_dirs=[str(folder)]),
        connection_file=str(folder / "connection.json"),
        client_class="jupyter_client.asynchronous.AsyncKernelClient",
    )
    place = folder if chapter.is_ours else chapter.source.parent.resolve()  # beside their files
    with (folder / "log").open("wb") as log:
        kernel.start_kernel(cwd=str(place), env=environment, stdout=log, stderr=log)
    return kernel


def _is_injected(cell: NotebookNode) -> bool:
    return "injected-parameters" in cell.metadata.get("tags", [])


class _Run:
    """One chapter in its kernel. `finish` may be called on another thread."""

    def __init__(self, chapter: Chapter, folder: Path, shares_cores: bool) -> None:
        self.chapter, self.log, self.started = chapter, folder / "log", time.monotonic()
        self.cell, self.cell_started, self.announced = 0, self.started, 0
        self.kernel = _start_kernel(chapter, folder, shares_cores)
        command = [sys.executable, "-P", str(GUARD), str(self.kernel.provisioner.pid)]  # type: ignore[union-attr]
        self.guard = subprocess.Popen(
            command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
        )

    def close(self) -> None:
        """Kill the kernel, if it still runs."""
        if self.guard.poll() is None:
            self.guard.communicate()

    def show_progress(self) -> None:
        """Name a cell, once, when it has been running for long."""
        if self.cell > self.announced and time.monotonic() - self.cell_started > LONG_CELL:
            name, cells = self.chapter.source.name, len(self.chapter.notebook.cells)
            print(f"        {name} is in cell {self.cell} of {cells}", file=sys.stderr)
            self.announced = self.cell

    def finish(self) -> NotebookNode:
        """Return the executed notebook, or raise an error that names the failing cell."""
        # These load while the kernel starts.
        from papermill.engines import NBClientEngine
        from papermill.execute import remove_error_markers
        from papermill.iorw import load_notebook_node
        from papermill.parameterize import parameterize_notebook

        notebook = remove_error_markers(load_notebook_node(self.chapter.notebook))
        if parameters := dict(self.chapter.parameters):
            notebook = parameterize_notebook(
                notebook, parameters, kernel_name=KERNEL, language="python"
            )

        def note_start(cell: NotebookNode, cell_index: int) -> None:
            self.cell = sum(not _is_injected(one) for one in notebook.cells[: cell_index + 1])
            self.cell_started = time.monotonic()

        options = {"km": self.kernel, "on_cell_start": note_start, "progress_bar": False}
        try:
            NBClientEngine.execute_notebook(notebook, KERNEL, **options)
            failure = _failure(notebook, self.chapter)
        except RuntimeError:  # the kernel is gone
            last_words = self.log.read_text(errors="replace").strip().splitlines()[-1:]
            where = f"failed in cell {self.cell}" if self.cell else "could not be run"
            failure = _failure(notebook, self.chapter) or "\n".join(
                [where, "the kernel died", *last_words]
            )
        finally:
            self.kernel.shutdown_kernel(now=self.chapter.is_ours)  # a user's may have files open
        if failure:
            hint = USE_SAVED if self.chapter.has_outputs else ""
            raise BuildError(f"{self.chapter.source.name} {failure}{hint}")
        notebook.metadata = copy.deepcopy(self.chapter.notebook.metadata)
        return notebook


def _failure(notebook: NotebookNode, chapter: Chapter) -> str | None:
    """Name the cell that raised an error, and the error."""
    cells = [cell for cell in notebook.cells if not _is_injected(cell)]
    for number, cell in enumerate(cells, 1):
        errors = [output for output in cell.get("outputs", []) if output.output_type == "error"]
        if errors and (cell.metadata.papermill.exception or errors[0].ename == "SystemExit"):
            lacks_data = errors[0].ename == "MissingData" and chapter.missing
            if errors[0].ename == "FailedCheck" or lacks_data:
                return None  # the cause is printed, and the rest of the report is built
            start = cell.source.partition("\n")[0][:50]
            return f"failed in cell {number} ({start})\n{errors[0].ename}: {errors[0].evalue}"
    return None


def execute(chapters: Sequence[Chapter], at_once: int = 1) -> Iterator[tuple[int, NotebookNode]]:
    """Yield each chapter's position and executed notebook. A failure or Ctrl-C stops them all."""
    for chapter in chapters:
        if (language := language_of(chapter.notebook)) != "python":
            hint = USE_SAVED if chapter.has_outputs else "; run it in Jupyter, and give --no-run"
            raise BuildError(
                f"{chapter.source.name} is in {language}, and knnlab runs only Python{hint}"
            )
    waiting = list(enumerate(chapters))
    running: dict[Future[NotebookNode], tuple[int, _Run]] = {}
    with (
        tempfile.TemporaryDirectory(prefix="knnlab-", ignore_cleanup_errors=True) as scratch,
        ThreadPoolExecutor(at_once) as pool,
        ExitStack() as kernels,
    ):
        while waiting or running:
            while waiting and len(running) < at_once:
                i, chapter = waiting.pop(0)
                run = _Run(chapter, Path(scratch, str(i)), shares_cores=at_once > 1)
                kernels.enter_context(closing(run))
                running[pool.submit(run.finish)] = i, run
                print(f"running {chapter.source.name}", file=sys.stderr)
            for ended in wait(running, LISTEN, FIRST_COMPLETED).done:
                i, run = running.pop(ended)
                notebook, seconds = ended.result(), time.monotonic() - run.started
                print(f"   done {run.chapter.source.name} in {seconds:.0f} s", file=sys.stderr)
                yield i, notebook
            for _, run in running.values():
                run.show_progress()


FOLDER = ".knnlab-cache"


@cache
def _code() -> bytes:
    """A digest of our source, of every installed package's version, and of the machine.

    The data sets that are downloaded are covered too: that source holds their checksums.
    """
    folders = (PACKAGE, PACKAGE.with_name("knn_fast"))
    files = [KNN_CORE, SONAR, *sorted(p for f in folders for p in f.rglob("*.py"))]
    versions = sorted(f"{package.name} {package.version}" for package in distributions())
    digest = hashlib.sha256(repr((sys.version, hardware(), versions)).encode())
    for path in files:
        digest.update(path.read_bytes())
    return digest.digest()


class Cache:
    """A folder of executed notebooks, each named by a digest of all that went into it."""

    def __init__(self, out: Path) -> None:
        self.folder = out / FOLDER
        self.used: set[Path] = set()

    def place(self, chapter: Chapter) -> Path:
        """Return where a run of the chapter, on its files as they are now, is kept."""
        digest = hashlib.sha256(_code() + chapter.identity())
        for name in filter(chapter.parameters.get, PATHS):
            from knnlab.tables.formats import files_of  # it loads every reader

            for path in files_of(Path(str(chapter.parameters[name]))):
                with path.open("rb") as file:
                    digest.update(bytes(path) + hashlib.file_digest(file, "sha256").digest())
        self.used.add(place := self.folder / f"{digest.hexdigest()}.json")
        return place

    def load(self, chapter: Chapter) -> NotebookNode | None:
        place = self.place(chapter)
        return nbformat.read(place, 4) if place.is_file() else None

    def save(self, chapter: Chapter, notebook: NotebookNode) -> None:
        """Keep a run, unless its files changed while it ran."""
        before = set(self.used)
        if (place := self.place(chapter)) in before:
            write_together({place: nbformat.writes(notebook).encode()})

    def prune(self) -> None:
        """Remove the runs that this build had no use for."""
        for path in set(self.folder.glob("?" * 64 + ".json")) - self.used:
            path.unlink(missing_ok=True)  # another build may have removed it
