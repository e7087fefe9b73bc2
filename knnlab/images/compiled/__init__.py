"""The image distances, compiled. Importing any of these modules loads Numba."""
