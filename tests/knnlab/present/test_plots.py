"""Drawing figures."""

import subprocess
import sys

import pytest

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
knnlab.present.plots.style.svg(knnlab.present.plots.theory.unit_balls())
assert dict.items(before) == dict.items(matplotlib.rcParams)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
