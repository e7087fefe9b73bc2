"""Checking a student's answer."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest

from knnlab import story


@pytest.mark.parametrize(
    ("found", "words"),
    [
        ([1, 2.00001], "正确"),
        (None, "还没有完成"),
        ([None, None], "还没有完成"),
        ([1], "形状"),
        ([[1], [2, 3]], "长短不一"),
        ([1, 3], "有 1 个"),
    ],
)
def test_what_a_student_is_told(found, words, monkeypatch):
    shown = []
    monkeypatch.setattr(story, "display", lambda data, **_: shown.append(data["text/markdown"]))
    story.check_answer(found, [1, 2])
    story.check_function(lambda: found, [()], [[1, 2]])
    assert [words in sentence for sentence in shown] == [True, True]
    with nullcontext() if words == "正确" else pytest.raises(AssertionError, match=words):
        story.check_answer(found, [1, 2], strict=True)


def test_a_wrong_answer_shows_its_case_and_both_results(monkeypatch):
    shown = []
    monkeypatch.setattr(story, "display", lambda data, **_: shown.append(data["text/markdown"]))
    cases = [(np.zeros(2), 2), (np.arange(5000), 3)]
    story.check_function(lambda row, k: row.sum() * k, cases, [0, 7])
    assert "row = array([   0,    1,    2, ..., 4997, 4998, 4999]" in shown[0]
    assert "k = 3\n你的结果 = 37492500\n预期的结果 = 7\n" in shown[0]


def test_a_recorded_text_is_no_formula(monkeypatch):
    files = {}
    monkeypatch.setattr(story, "_show", lambda *_, **carried: files.update(carried["files"]))
    story.record(pd.DataFrame({"class": ["=1+1", "-1"], "share": [-0.5, 1]}), "a")
    assert files == {"results/a.csv": "class,share\n'=1+1,-0.5\n-1,1\n"}
