"""Checking a student's answer."""

import pytest

from knnlab.present.exercises import verdict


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
def test_what_a_student_is_told(found, words):
    right, sentence = verdict(found, [1, 2])
    assert (right, words in sentence) == (words == "正确", True)
