"""What knnlab takes from `knn_fast`. The searches themselves go through `knn_core`."""

from __future__ import annotations

from knn_fast.blas import one_blas_thread
from knn_fast.fallback import attempt
from knn_fast.scipy_scan import smallest
from knn_fast.threads import map_on_threads, run_blocks, run_over_rows
from knnlab.system.arrays import Floats, Ints

__all__ = [
    "attempt",
    "compiled_product",
    "compiled_weighted_distances",
    "map_on_threads",
    "one_blas_thread",
    "run_blocks",
    "run_over_rows",
    "smallest",
]

SECONDS_A_VALUE = 3e-9  # that NumPy takes for one term of these sums


def compiled_product(rows: Floats, matrix: Floats) -> Floats | None:
    """Return rows @ matrix with its sums in feature order, or None if NumPy is to multiply."""

    def multiply() -> Floats:
        from knn_fast.compiled.maps import project

        return project(rows, matrix)

    return attempt(multiply, SECONDS_A_VALUE * rows.size * len(matrix))


def compiled_weighted_distances(
    pairs: tuple[Floats, Floats, Ints], w: Floats, p: float, n_jobs: int | None
) -> Floats | None:
    """Return Σ w |a − b|^p between queries and listed rows, or None if NumPy is to measure."""

    def measure() -> Floats:
        from knn_fast.compiled.weighted import weighted_distances

        return weighted_distances(*pairs, w, p, n_jobs)

    return attempt(measure, SECONDS_A_VALUE * pairs[2].size * len(w))
