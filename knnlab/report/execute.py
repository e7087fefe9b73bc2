"""Running notebooks through papermill, each in its own process."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import nbformat
import yaml
from nbformat import NotebookNode

from knnlab.data.remote import data_folders
from knnlab.system.errors import BuildError
from knnlab.system.places import NOTEBOOKS

Job = tuple[Path, dict[str, object]]  # a notebook and its parameters
KERNEL = "knnlab-build"


class _Run:
    """One papermill process, in a folder of its own."""

    def __init__(self, job: Job, scratch: Path) -> None:
        (self.source, parameters), self.started = job, time.monotonic()
        self.folder = folder = scratch / self.source.stem
        # Our own kernel and profile: the user's Jupyter set-up cannot swap the Python.
        spec = folder / "kernels" / KERNEL / "kernel.json"
        spec.parent.mkdir(parents=True)
        argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        spec.write_text(json.dumps({"argv": argv, "display_name": KERNEL, "language": "python"}))
        (folder / "in.ipynb").write_bytes(self.source.read_bytes())
        (folder / "parameters.yaml").write_text(yaml.safe_dump(parameters))
        environment = os.environ | {
            "JUPYTER_PATH": str(folder),
            "JUPYTER_RUNTIME_DIR": str(folder),
            "IPYTHONDIR": str(folder),
            "KNN_DATA_DIR": os.pathsep.join(map(str, data_folders())),
            "KNN_OFFLINE": "1",  # whatever can be downloaded has been by now
            "TQDM_DISABLE": "1",
        }
        command = [sys.executable, "-m", "papermill", "in.ipynb", "out.ipynb", "-k", KERNEL]
        command += ["-f", "parameters.yaml", "--no-request-save-on-cell-execute"]
        if self.source.parent != NOTEBOOKS:  # a user's notebook may use the files beside it
            command += ["--cwd", str(self.source.parent.resolve())]
        with (folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                command, cwd=folder, env=environment, stdout=log, stderr=log, start_new_session=True
            )

    def result(self) -> NotebookNode:
        """Return the executed notebook, or raise an error that names the failing cell."""
        out = self.folder / "out.ipynb"
        notebook = nbformat.read(out, 4) if out.exists() else nbformat.v4.new_notebook()
        if not self.process.returncode:
            notebook.metadata = nbformat.read(self.source, 4).metadata
            return notebook
        added = {"injected-parameters", "papermill-error-cell-tag"}
        cells = [cell for cell in notebook.cells if not added & set(cell.metadata.get("tags", []))]
        for number, cell in enumerate(cells, 1):
            if cell.metadata.get("papermill", {}).get("status") in ("failed", "running"):
                errors = [o for o in cell.get("outputs", []) if o.output_type == "error"]
                cause = f"{errors[0].ename}: {errors[0].evalue}" if errors else "the kernel died"
                start = cell.source.partition("\n")[0][:50]
                raise BuildError(f"{self.source.name} failed in cell {number} ({start})\n{cause}")
        log = (self.folder / "log").read_text(errors="replace").strip()
        raise BuildError(f"{self.source.name} could not be run\n{log.rpartition(chr(10))[2]}")


def execute(jobs: Iterable[Job], at_once: int = 1) -> dict[str, NotebookNode]:
    """Return the executed notebooks by name. A failure or Ctrl-C stops them all."""
    waiting, done = list(jobs), {}
    running: list[_Run] = []
    with tempfile.TemporaryDirectory(prefix="knnlab-", ignore_cleanup_errors=True) as scratch:
        try:
            while waiting or running:
                while waiting and len(running) < at_once:
                    running.append(_Run(waiting.pop(0), Path(scratch)))
                    print(f"running {running[-1].source.name}", file=sys.stderr)
                time.sleep(0.05)
                for run in [run for run in running if run.process.poll() is not None]:
                    running.remove(run)
                    done[run.source.stem] = run.result()
                    seconds = time.monotonic() - run.started
                    print(f"   done {run.source.name} in {seconds:.0f} s", file=sys.stderr)
        finally:
            for run in running:
                run.process.kill()  # its kernel notices, and exits
                run.process.wait()
    return done
