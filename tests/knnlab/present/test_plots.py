"""Drawing figures."""

import subprocess
import sys

import pandas as pd
import pytest
from matplotlib import font_manager

from knnlab.present import plots
from knnlab.present.fonts import font_file
from knnlab.present.plots.style import canvas, svg

pytestmark = pytest.mark.slow


def test_a_missing_glyph_in_a_figure_is_an_error():
    fig, ax = canvas(1)
    ax.set_title("𪚥")
    with pytest.raises(UserWarning, match="missing"):
        svg(fig)


def test_importing_and_drawing_leave_matplotlibs_settings_alone():
    code = """
import importlib, pkgutil, matplotlib
matplotlib.rcParams["font.size"] = 31
before = matplotlib.rcParams.copy()
import knnlab
for module in pkgutil.walk_packages(knnlab.__path__, "knnlab."):
    importlib.import_module(module.name)
knnlab.present.plots.style.svg(knnlab.present.plots.lessons.unit_balls())
assert dict.items(before) == dict.items(matplotlib.rcParams)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_an_installed_font_of_the_same_name_does_not_win(monkeypatch):
    def drawn():
        font_manager.fontManager._findfont_cached.cache_clear()
        return svg(plots.lines(pd.DataFrame({"甲": [1, 2]}), "横轴", "纵轴"))

    before = drawn()
    other = font_manager.FontEntry(
        str(font_file("serif")), name="Noto Sans CJK SC", weight=400, size="scalable"
    )
    monkeypatch.setattr(
        font_manager.fontManager, "ttflist", [other, *font_manager.fontManager.ttflist]
    )
    assert drawn() == before


@pytest.mark.parametrize("top", [1, 16, 255])
def test_deformations_show_whatever_the_range_of_grey(top, dataset):
    twos = dataset("digits").data[dataset("digits").target == 2] * top / 16
    axes = plots.tangents(twos[0], 0.75).axes
    smoothed, moved = (ax.images[0].get_array() for ax in axes[8:10])
    assert abs(moved - smoothed).max() > top / 3
    assert plots.warp(twos[0], twos, 2).axes[2].collections[0].N >= 8
