"""What writing results does to the files around them."""

import itertools
import subprocess
import sys
from pathlib import Path

import pytest

from knnlab.system.errors import InputError
from knnlab.system.files import OutputFolder
from tests.folders import contents


@pytest.mark.parametrize("failing", range(7))
def test_a_failure_halfway_through_publishing_is_undone(earlier, monkeypatch, failing):
    (earlier / "results/a.csv").write_text("annotated")
    before, calls, move = contents(earlier), itertools.count(), Path.replace

    def replace(source, target):
        if next(calls) == failing:
            raise PermissionError
        move(source, target)

    monkeypatch.setattr(Path, "replace", replace)
    files = dict.fromkeys(["report.html", "report.pdf", "results/a.csv"], b"new")
    with pytest.raises(PermissionError):
        OutputFolder(earlier).publish(files, {}, whole=True)
    assert contents(earlier) == before


def test_publishing_removes_only_what_it_wrote(earlier):
    OutputFolder(earlier).publish({"report.pdf": b"new"}, {}, whole=True)
    assert {path.name for path in contents(earlier)} == {".knnlab.json", "report.pdf", "notes.txt"}
    with pytest.raises(InputError, match="did not write"):
        OutputFolder(earlier).publish({"notes.txt": b"ours"}, {}, whole=True)
    assert (earlier / "notes.txt").read_text() == "mine"


def test_what_the_user_edited_is_kept(earlier):
    for name in ("report.pdf", "results/a.csv"):
        (earlier / name).write_text("annotated")
    OutputFolder(earlier).publish({"report.pdf": b"new"}, {}, whole=True)
    kept = {path.name for path, content in contents(earlier).items() if content == b"annotated"}
    assert kept == {"report-edited-1.pdf", "a-edited-1.csv"}


@pytest.mark.parametrize("content", [b"", b"{", b"[1]", b"null", b"\xff\xfe\xfd"])
def test_a_damaged_manifest_is_named(earlier, content):
    (earlier / ".knnlab.json").write_bytes(content)
    with pytest.raises(InputError, match=r"\.knnlab\.json is empty or damaged"):
        OutputFolder(earlier).check(["report.pdf"])


def test_another_builds_files_are_no_edits(earlier):
    slow, quick = OutputFolder(earlier), OutputFolder(earlier)
    slow.check(["report.pdf"])
    quick.publish({"report.pdf": b"quick", "report.html": b"quick"}, {}, whole=True)
    slow.publish({"report.pdf": b"slow", "report.html": b"slow"}, {}, whole=True)
    assert not list(earlier.glob("*edited*"))
    assert (earlier / "report.pdf").read_bytes() == b"slow"


def test_builds_that_publish_at_the_same_moment_take_turns(earlier):
    code = (
        "import os, sys, pathlib; from knnlab.system.files import OutputFolder\n"
        "for _ in range(100):\n"
        "    files = dict.fromkeys(['report.pdf', 'report.html'], os.urandom(9))\n"
        "    OutputFolder(pathlib.Path(sys.argv[1])).publish(files, {}, whole=True)"
    )
    builds = [subprocess.Popen([sys.executable, "-c", code, earlier]) for _ in range(2)]
    assert [build.wait() for build in builds] == [0, 0]
    assert not list(earlier.glob("*edited*"))
