"""Run by each kernel that knnlab starts, through PYTHONSTARTUP."""

import importlib.util

# JupyterLab may offer kernels of other environments.
if __name__ == "__main__" and importlib.util.find_spec("knnlab"):
    importlib.import_module("knnlab.present.kernel").set_up()
