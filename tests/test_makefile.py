"""The Makefile's own logic."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from knnlab.system.places import CHECKOUT


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_make_passes_text_as_text(tmp_path):
    echo = tmp_path / "bin" / "knnlab"  # make takes it for an active conda environment's
    echo.parent.mkdir()
    echo.write_text(f"#!{sys.executable}\nimport json, sys\nprint(json.dumps(sys.argv[1:]))\n")
    echo.chmod(0o755)
    nasty = "a b $(shell touch ran) `touch ran` $$x \"q' #;*,)"
    command = [
        "make",
        "-s",
        "-f",
        Path(CHECKOUT, "Makefile"),
        "report",
        f"DATA={nasty}",
        f"LABEL={nasty}",
    ]
    env = os.environ | {"CONDA_PREFIX": str(tmp_path), "TITLE": "from the shell"}
    printed = subprocess.check_output(command, cwd=tmp_path, env=env)
    assert json.loads(printed) == ["report", "--fresh", f"--label={nasty}", "--", nasty]
    assert not (tmp_path / "ran").exists()


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_make_looks_in_scripts_on_windows():
    command = ["make", "--dry-run", "OS=Windows_NT", "VENV=unmade", "CONDA_PREFIX=", "report"]
    printed = subprocess.check_output(command, cwd=CHECKOUT, text=True)
    assert '"unmade/Scripts/python" -m pip install' in printed
    assert '"unmade/Scripts/knnlab" report' in printed
