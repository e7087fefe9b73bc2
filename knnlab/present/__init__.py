"""Plots, wording and widgets: words and pictures, with no experiments."""
