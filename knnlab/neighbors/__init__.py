"""Estimators and transformers built on `knn_core`."""
