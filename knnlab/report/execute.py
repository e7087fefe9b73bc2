"""Running notebooks through papermill, each in its own process."""

from __future__ import annotations

import copy
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import nbformat
import yaml
from nbformat import NotebookNode

from knnlab.datasets.remote import data_folders
from knnlab.report.chapters import Chapter
from knnlab.report.outline import language_of
from knnlab.report.runner import kill_children
from knnlab.system.errors import BuildError

KERNEL = "knnlab-build"
START_UP = Path(__file__).parent / "templates" / "startup.py"
ERROR_NOTE = "papermill-error-cell-tag"
ADDED = {"injected-parameters", ERROR_NOTE}  # the tags of papermill's own cells
# Idle threads of BLAS and OpenMP would keep a core from the other process.
NO_SPINNING = {"OPENBLAS_THREAD_TIMEOUT": "4", "OMP_WAIT_POLICY": "passive"}
LONG_CELL = 10  # seconds, after which a running cell is named
USE_SAVED = (
    "\nto print the outputs that are saved in it, give --no-run, or run = false in report.toml"
)


class _Run:
    """One papermill process, in a folder of its own."""

    def __init__(self, chapter: Chapter, folder: Path, shares_cores: bool) -> None:
        self.chapter, self.folder, self.started = chapter, folder, time.monotonic()
        self.cell, self.cell_started, self.announced, self.log_read = 0, self.started, 0, 0
        # Our own kernel and profile: the user's Jupyter set-up cannot swap the Python.
        spec = folder / "kernels" / KERNEL / "kernel.json"
        spec.parent.mkdir(parents=True)
        argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        spec.write_text(json.dumps({"argv": argv, "display_name": KERNEL, "language": "python"}))
        notebook = copy.deepcopy(chapter.notebook)
        notebook.metadata["kernelspec"] = {
            "name": KERNEL,
            "display_name": KERNEL,
            "language": "python",
        }
        nbformat.write(notebook, folder / "in.ipynb")
        (folder / "parameters.yaml").write_text(yaml.safe_dump(dict(chapter.parameters)))
        environment = os.environ | {
            "JUPYTER_PATH": str(folder),
            "JUPYTER_RUNTIME_DIR": str(folder),
            "IPYTHONDIR": str(folder),
            "KNN_DATA_DIR": os.pathsep.join(map(str, data_folders())),
            "KNNLAB_BUILD": "1",
            "MPLBACKEND": "module://matplotlib_inline.backend_inline",
            "PYTHONSTARTUP": str(START_UP),
            "TQDM_DISABLE": "1",
        }
        if shares_cores:
            environment |= NO_SPINNING
        command = [sys.executable, "-m", "knnlab.report.runner", str(os.getpid())]
        command += ["in.ipynb", "out.ipynb", "-k", KERNEL, "-f", "parameters.yaml"]
        command += ["--no-request-save-on-cell-execute", "--log-output"]
        if chapter.is_ours:
            environment["KNN_OFFLINE"] = "1"  # whatever can be downloaded has been by now
        else:  # a user's notebook may use the files beside it
            command += ["--cwd", str(chapter.source.parent.resolve())]
        with (folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                command, cwd=folder, env=environment, stdout=log, stderr=log, start_new_session=True
            )

    def _follow_log(self) -> None:
        """Note the cell that is running, by its number in the source."""
        with (self.folder / "log").open("rb") as log:
            log.seek(self.log_read)
            started = re.findall(rb"Executing Cell (\d+)-", log.read())
            self.log_read = log.tell()
        if not started:
            return
        number = int(started[-1])
        before = [
            cell.metadata.get("tags", []) for cell in self.chapter.notebook.cells[: number - 1]
        ]
        is_after_parameters = (
            any("parameters" in tags for tags in before) or not self.chapter.defaults
        )
        if self.chapter.parameters and is_after_parameters:  # papermill has put in a cell
            number -= 1
        self.cell, self.cell_started = number, time.monotonic()

    def show_progress(self) -> None:
        """Name a cell, once, when it has been running for long."""
        self._follow_log()
        if self.cell > self.announced and time.monotonic() - self.cell_started > LONG_CELL:
            name, cells = self.chapter.source.name, len(self.chapter.notebook.cells)
            print(f"        {name} is in cell {self.cell} of {cells}", file=sys.stderr)
            self.announced = self.cell

    def _failure(self, notebook: NotebookNode) -> str | None:
        """papermill takes sys.exit for success, and an allowed error for failure."""
        cells = [cell for cell in notebook.cells if not ADDED & set(cell.metadata.get("tags", []))]
        states = [cell.metadata.get("papermill", {}).get("status") for cell in cells]
        for number, (cell, state) in enumerate(zip(cells, states, strict=True), 1):
            errors = [o for o in cell.get("outputs", []) if o.output_type == "error"]
            if state in ("failed", "running") or any(e.ename == "SystemExit" for e in errors):
                if errors and errors[0].ename == "FailedCheck":
                    return None  # the diagnosis is printed, and the rest of the report is built
                cause = f"{errors[0].ename}: {errors[0].evalue}" if errors else "the kernel died"
                start = cell.source.partition("\n")[0][:50]
                return f"failed in cell {number} ({start})\n{cause}"
        if not self.process.returncode or set(states) == {"completed"}:
            return None
        log = (self.folder / "log").read_text(errors="replace").strip().splitlines()
        self._follow_log()
        where = f"failed in cell {self.cell}" if self.cell else "could not be run"
        return f"{where}\n{''.join(log[-1:])}"

    def result(self) -> NotebookNode:
        """Return the executed notebook, or raise an error that names the failing cell."""
        out = self.folder / "out.ipynb"
        notebook = nbformat.read(out, 4) if out.exists() else nbformat.v4.new_notebook()
        if failure := self._failure(notebook):
            hint = USE_SAVED if self.chapter.has_outputs else ""
            raise BuildError(f"{self.chapter.source.name} {failure}{hint}")
        notebook.cells = [c for c in notebook.cells if ERROR_NOTE not in c.metadata.get("tags", [])]
        notebook.metadata = self.chapter.notebook.metadata
        return notebook


def execute(chapters: Sequence[Chapter], at_once: int = 1) -> Iterator[tuple[int, NotebookNode]]:
    """Yield each chapter's position and executed notebook. A failure or Ctrl-C stops them all."""
    for chapter in chapters:
        if (language := language_of(chapter.notebook)) != "python":
            hint = USE_SAVED if chapter.has_outputs else "; run it in Jupyter, and give --no-run"
            raise BuildError(
                f"{chapter.source.name} is in {language}, and knnlab runs only Python{hint}"
            )
    waiting = list(enumerate(chapters))
    running: dict[int, _Run] = {}
    with tempfile.TemporaryDirectory(prefix="knnlab-", ignore_cleanup_errors=True) as scratch:
        try:
            while waiting or running:
                while waiting and len(running) < at_once:
                    i, chapter = waiting.pop(0)
                    running[i] = _Run(chapter, Path(scratch, str(i)), at_once > 1)
                    print(f"running {chapter.source.name}", file=sys.stderr)
                time.sleep(0.05)
                for i in [i for i, run in running.items() if run.process.poll() is not None]:
                    run = running.pop(i)
                    notebook, seconds = run.result(), time.monotonic() - run.started
                    print(f"   done {run.chapter.source.name} in {seconds:.0f} s", file=sys.stderr)
                    yield i, notebook
                for run in running.values():
                    run.show_progress()
        finally:
            for run in running.values():
                kill_children(run.process.pid)
                run.process.kill()
                run.process.wait()
