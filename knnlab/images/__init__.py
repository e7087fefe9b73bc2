"""The image classifier, and the distances that it uses."""

from knnlab.images.classifier import ImageKNNClassifier

__all__ = ["ImageKNNClassifier"]  # pickles of format 1 look for it here
