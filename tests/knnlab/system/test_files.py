"""What writing results does to the files around them."""

import itertools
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
