"""Plots, wording and widgets."""

KEY = "knnlab"  # in the metadata of notebooks, cells and outputs, and in nbconvert's resources
