"""Running notebooks through papermill, each in its own process."""

from __future__ import annotations

import copy
import json
import os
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
from knnlab.system.errors import BuildError

KERNEL = "knnlab-build"
START_UP = Path(__file__).parent / "templates" / "startup.py"
ADDED = {"injected-parameters", "papermill-error-cell-tag"}  # the tags of papermill's own cells


class _Run:
    """One papermill process, in a folder of its own."""

    def __init__(self, chapter: Chapter, folder: Path) -> None:
        self.chapter, self.folder, self.started = chapter, folder, time.monotonic()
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
        command = [sys.executable, "-m", "papermill", "in.ipynb", "out.ipynb", "-k", KERNEL]
        command += ["-f", "parameters.yaml", "--no-request-save-on-cell-execute"]
        if chapter.is_ours:
            environment["KNN_OFFLINE"] = "1"  # whatever can be downloaded has been by now
        else:  # a user's notebook may use the files beside it
            command += ["--cwd", str(chapter.source.parent.resolve())]
        with (folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                command, cwd=folder, env=environment, stdout=log, stderr=log, start_new_session=True
            )

    def result(self) -> NotebookNode:
        """Return the executed notebook, or raise an error that names the failing cell."""
        out, name = self.folder / "out.ipynb", self.chapter.source.name
        notebook = nbformat.read(out, 4) if out.exists() else nbformat.v4.new_notebook()
        if not self.process.returncode:
            notebook.metadata = self.chapter.notebook.metadata
            return notebook
        cells = [cell for cell in notebook.cells if not ADDED & set(cell.metadata.get("tags", []))]
        for number, cell in enumerate(cells, 1):
            if cell.metadata.get("papermill", {}).get("status") in ("failed", "running"):
                errors = [o for o in cell.get("outputs", []) if o.output_type == "error"]
                cause = f"{errors[0].ename}: {errors[0].evalue}" if errors else "the kernel died"
                start = cell.source.partition("\n")[0][:50]
                raise BuildError(f"{name} failed in cell {number} ({start})\n{cause}")
        log = (self.folder / "log").read_text(errors="replace").strip().splitlines()
        raise BuildError(f"{name} could not be run\n{''.join(log[-1:])}")


def execute(chapters: Sequence[Chapter], at_once: int = 1) -> Iterator[tuple[int, NotebookNode]]:
    """Yield each chapter's position and executed notebook. A failure or Ctrl-C stops them all."""
    waiting = list(enumerate(chapters))
    running: dict[int, _Run] = {}
    with tempfile.TemporaryDirectory(prefix="knnlab-", ignore_cleanup_errors=True) as scratch:
        try:
            while waiting or running:
                while waiting and len(running) < at_once:
                    i, chapter = waiting.pop(0)
                    running[i] = _Run(chapter, Path(scratch, str(i)))
                    print(f"running {chapter.source.name}", file=sys.stderr)
                time.sleep(0.05)
                for i in [i for i, run in running.items() if run.process.poll() is not None]:
                    run = running.pop(i)
                    notebook, seconds = run.result(), time.monotonic() - run.started
                    print(f"   done {run.chapter.source.name} in {seconds:.0f} s", file=sys.stderr)
                    yield i, notebook
        finally:
            for run in running.values():
                run.process.kill()  # its kernel notices, and exits
                run.process.wait()
