"""Run by each kernel that knnlab starts, through PYTHONSTARTUP."""

import importlib.util

if importlib.util.find_spec("knnlab"):  # JupyterLab may offer kernels of other environments
    importlib.import_module("knnlab.present.kernel").set_up()
