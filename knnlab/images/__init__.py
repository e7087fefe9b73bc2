"""The image classifier, and the distances that it uses."""

from knnlab.stored import old_name as __getattr__  # noqa: F401  (format 1 names this package)
