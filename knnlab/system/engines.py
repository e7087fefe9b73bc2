"""What knnlab takes from `knn_fast`. The searches themselves go through `knn_core`."""

from __future__ import annotations

from knn_fast.blas import one_blas_thread
from knn_fast.fallback import attempt, is_loaded
from knn_fast.scipy_scan import smallest
from knn_fast.threads import map_on_threads, run_blocks, run_over_rows
from knnlab.system.arrays import Floats, Ints

__all__ = [
    "attempt",
    "compiled_product",
    "compiled_pulls",
    "compiled_votes",
    "compiled_weighted_distances",
    "map_on_threads",
    "one_blas_thread",
    "run_blocks",
    "run_over_rows",
    "smallest",
]


def compiled_votes(
    labels: Ints, weights: Floats, y_true: Ints, tie_break: str, with_brier: bool
) -> tuple[Ints, Floats] | None:
    """Return the winners and the Brier scores for every k, or None if NumPy is to count."""

    def count() -> tuple[Ints, Floats]:
        from knn_fast.compiled.counting import count_votes

        return count_votes(labels, weights, y_true, tie_break == "nearest", with_brier)

    return attempt(count) if is_loaded() else None


def compiled_pulls(chances: Floats, same: Floats, right: Floats, factors: Floats) -> Floats | None:
    """Return factors × chances × (same − right), or None if NumPy is to multiply."""

    def multiply() -> Floats:
        from knn_fast.compiled.pulls import pulls

        return pulls(chances, same, right, factors)

    return attempt(multiply) if is_loaded() else None


def compiled_product(rows: Floats, matrix: Floats) -> Floats | None:
    """Return rows @ matrix with its sums in feature order, or None if NumPy is to multiply."""

    def multiply() -> Floats:
        from knn_fast.compiled.maps import project

        return project(rows, matrix)

    return attempt(multiply) if is_loaded() else None


def compiled_weighted_distances(
    pairs: tuple[Floats, Floats, Ints], w: Floats, p: float, n_jobs: int | None
) -> Floats | None:
    """Return Σ w |a − b|^p between queries and listed rows, or None if NumPy is to measure."""

    def measure() -> Floats:
        from knn_fast.compiled.weighted import weighted_distances

        return weighted_distances(*pairs, w, p, n_jobs)

    return attempt(measure) if is_loaded() else None
