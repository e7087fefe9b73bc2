"""The panels of the interactive lab."""

import re

import numpy as np
import pytest
from matplotlib.text import Text

from knnlab.present.playground import SHOWN, DigitLab, Explorer, deciding_rows, move, tie_note
from tests.knnlab.export.pages import exported, showing


@pytest.fixture(scope="module")
def lab():
    return DigitLab()


def test_the_digit_panel_shows_the_neighbours_that_vote(lab):
    for number in range(12):
        query = move(lab.test[number], 2, 0, 0)[None]
        for model in lab.models.values():
            rows = deciding_rows(model, query)
            assert len(rows) == SHOWN
            assert model.predict(query)[0] in lab.labels[rows]


def test_the_panels_follow_their_controls(lab):
    changes = {
        Explorer(): {
            "dataset": "wine",
            "scale": "z-score",
            "k": 30,
            "metric": "chebyshev",
            "weights": "distance",
        },
        lab: {"number": 5, "right": 2, "down": -1, "angle": 20},
    }
    for panel, values in changes.items():
        for name, value in values.items():
            before = bytes(panel.picture.value)
            panel.controls[name].value = value
            assert bytes(panel.picture.value) != before


def test_the_digit_panel_shows_each_neighbours_share_of_the_vote(lab):
    figure, _ = lab.draw(5, 2, 0, 0)
    texts = [text.get_text() for text in figure.findobj(Text)]
    shares = [int(found[1]) for text in texts if (found := re.search(r"（(\d+)%）$", text))]
    voting = len(lab.models.keys() - {"hyperplane"})
    assert len(shares) == SHOWN * voting
    assert abs(sum(shares) - 100 * voting) <= len(shares) / 2


def test_a_tied_vote_is_explained():
    assert "0、6 票数相同" in tie_note(np.array([6, 0, 0, 6, 3]), np.ones(5))
    assert tie_note(np.array([6, 0, 6]), np.ones(3)) == ""


def test_a_panel_leaves_its_picture_for_an_export():
    found = exported(showing(Explorer()._repr_mimebundle_()))
    assert "<img" in found.body and not found.warnings
