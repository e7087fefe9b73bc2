"""The image classifier, and the distances that it uses."""

from knnlab.stored import old_name as __getattr__  # noqa: F401  (format 1 names this package)

# What the NumPy and the compiled form of the distances share.
LANES = 16  # pixels that compiled code handles at a time
TANGENTS = 7
RIDGE = 1e-4  # keeps the solve stable when the two tangent planes nearly coincide
