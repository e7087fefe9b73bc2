"""Running notebooks through papermill, each in its own kernel, and reusing earlier runs of ours.

We know all the inputs of our own chapters, and none of a user's notebook.
"""

from __future__ import annotations

import hashlib
import json
import logging
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager
from nbformat import NotebookNode

from knnlab.datasets.remote import data_folders
from knnlab.export.outline import is_injected, language_of
from knnlab.report.chapters import Chapter
from knnlab.system.errors import BuildError
from knnlab.system.places import KNN_CORE, PACKAGE, SONAR
from knnlab.system.timing import hardware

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
    """Use no installed kernel or profile, so that the user's set-up cannot swap the Python."""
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
        kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),  # which leaves this Python's own
        connection_file=str(folder / "connection.json"),
        client_class="jupyter_client.asynchronous.AsyncKernelClient",
    )
    cwd = folder if chapter.is_ours else chapter.source.parent.resolve()  # beside their files
    with (folder / "log").open("wb") as log:
        kernel.start_kernel(cwd=cwd, env=environment, stdout=log, stderr=log)
    return kernel


class _Run:
    """One chapter in its kernel. `finish` may be called on another thread."""

    def __init__(self, chapter: Chapter, folder: Path, shares_cores: bool) -> None:
        self.chapter = chapter
        self.log = folder / "log"
        self.started = time.monotonic()
        self.cell = 0  # the number of the one that is running
        self.overdue = math.inf  # when that cell is to be named
        self.kernel = _start_kernel(chapter, folder, shares_cores)
        command = [sys.executable, "-P", str(GUARD), str(self.kernel.provisioner.pid)]  # type: ignore[union-attr]
        self.guard = subprocess.Popen(
            command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
        )

    def show_progress(self) -> None:
        """Name a cell, once, when it has been running for long."""
        if time.monotonic() > self.overdue:
            self.overdue = math.inf
            cell = f"cell {self.cell} of {len(self.chapter.notebook.cells)}"
            print(f"        {self.chapter.source.name} is in {cell}", file=sys.stderr)

    def finish(self) -> NotebookNode:
        """Return the executed notebook, or raise an error that names the failing cell."""
        # These load while the kernel starts.
        from papermill.engines import NBClientEngine
        from papermill.execute import remove_error_markers
        from papermill.iorw import load_notebook_node
        from papermill.parameterize import parameterize_notebook

        chapter = self.chapter
        notebook = remove_error_markers(load_notebook_node(chapter.notebook))
        if chapter.parameters:
            notebook = parameterize_notebook(
                notebook, chapter.parameters, kernel_name="python3", language="python"
            )
        cells = [cell for cell in notebook.cells if not is_injected(cell)]

        def note_start(cell: NotebookNode, cell_index: int) -> None:
            if not is_injected(cell):
                self.cell += 1
            self.overdue = time.monotonic() + LONG_CELL

        death = None
        try:
            NBClientEngine.execute_notebook(
                notebook, "python3", km=self.kernel, on_cell_start=note_start, progress_bar=False
            )
        except RuntimeError:
            last_words = self.log.read_text(errors="replace").strip().splitlines()[-1:]
            where = f"failed in cell {self.cell}" if self.cell else "could not be run"
            death = "\n".join([where, "the kernel died", *last_words])
        finally:
            self.kernel.shutdown_kernel(now=chapter.is_ours)  # a user's may have files open
        if failure := _failure(cells) or death:
            hint = USE_SAVED if chapter.has_outputs else ""
            raise BuildError(f"{chapter.source.name} {failure}{hint}")
        notebook.metadata = chapter.notebook.metadata
        return notebook


def _failure(cells: list[NotebookNode]) -> str | None:
    """Name the cell that raised an error, and the error."""
    for number, cell in enumerate(cells, 1):
        error = next((one for one in cell.get("outputs", []) if one.output_type == "error"), None)
        if error and (cell.metadata.papermill.exception or error.ename == "SystemExit"):
            if error.ename == "FailedCheck":
                return None  # the cause is printed, and the rest of the report is built
            start = cell.source.partition("\n")[0][:50]
            return f"failed in cell {number} ({start})\n{error.ename}: {error.evalue}"
    return None


def execute(chapters: list[Chapter], at_once: int = 1) -> Iterator[tuple[Chapter, NotebookNode]]:
    """Yield each chapter with its executed notebook. A failure or Ctrl-C stops them all."""
    for chapter in chapters:
        if (language := language_of(chapter.notebook)) != "python":
            hint = USE_SAVED if chapter.has_outputs else "; run it in Jupyter, and give --no-run"
            raise BuildError(
                f"{chapter.source.name} is in {language}, and knnlab runs only Python{hint}"
            )
    waiting = list(chapters)
    running: dict[Future[NotebookNode], _Run] = {}
    with (
        tempfile.TemporaryDirectory(prefix="knnlab-", ignore_cleanup_errors=True) as scratch,
        ThreadPoolExecutor(at_once) as pool,
        ExitStack() as kernels,
    ):
        while waiting or running:
            while waiting and len(running) < at_once:
                run = _Run(waiting.pop(0), Path(tempfile.mkdtemp(dir=scratch)), at_once > 1)
                kernels.callback(run.guard.communicate)  # this kills a kernel that still runs
                running[pool.submit(run.finish)] = run
                print(f"running {run.chapter.source.name}", file=sys.stderr)
            for ended in wait(running, LISTEN, FIRST_COMPLETED).done:
                run = running.pop(ended)
                notebook = ended.result()
                seconds = time.monotonic() - run.started
                print(f"   done {run.chapter.source.name} in {seconds:.0f} s", file=sys.stderr)
                yield run.chapter, notebook
            for run in running.values():
                run.show_progress()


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


def cache_name(chapter: Chapter) -> str:
    """Name a run of one of our chapters by a digest of all that goes into it."""
    settings = json.dumps([chapter.parameters, chapter.missing], sort_keys=True, default=str)
    digest = hashlib.sha256(_code() + chapter.source.read_bytes() + settings.encode())
    for given in chapter.inputs:
        from knnlab.tables.formats import files_of  # it loads every reader

        for path in files_of(given):
            with path.open("rb") as file:
                digest.update(bytes(path) + hashlib.file_digest(file, "sha256").digest())
    return f"{digest.hexdigest()}.json"
