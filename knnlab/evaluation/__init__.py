"""Folds, sweeps, selection, scores and tests: numbers, with no words or pictures."""
