"""The answers of `knn_core`, sooner, and the checks and guards that would clutter that file."""
