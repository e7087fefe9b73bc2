"""Plumbing that knows nothing of kNN: errors, files, places, progress and timing."""
