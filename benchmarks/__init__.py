"""Benchmarks. Run them from the checkout with `make bench`."""
