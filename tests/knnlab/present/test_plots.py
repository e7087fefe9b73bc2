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
