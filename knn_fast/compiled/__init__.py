"""Compiled, threaded searches. Importing any of them loads Numba, so it is put off until needed.

A cheap pass may discard a row only where a proof, written beside it, shows that the
row is not among the k nearest. `ranking` measures what is left.

"Distance" here means what `knn_core` calls the measure: under L2 it is the square.
"""
