"""Calling a kNN that the user wrote."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from knnlab.system.errors import InputError

SIGNATURE = "knn(X_train, y_train, X_test, k)"


class WrongResult(InputError):
    """The function returned something else than one label for each test row."""


class OwnKnn:
    """A function like `SIGNATURE`, or a class like `KNNClassifier`."""

    def __init__(self, knn: Callable[..., Any]) -> None:
        if not callable(knn):
            raise InputError(f"give the function {SIGNATURE} itself, without calling it")
        self.knn, self.parameters = knn, inspect.signature(knn).parameters

    def takes(self, option: str) -> bool:
        return option in self.parameters

    def __call__(
        self,
        X_train: np.ndarray,
        y_train: np.ndarray,
        X_test: np.ndarray,
        k: int,
        **options: object,
    ) -> np.ndarray:
        """Return its labels as a vector. Of the options it gets those that it takes."""
        options = {name: value for name, value in options.items() if self.takes(name)}
        if isinstance(self.knn, type):
            (model := self.knn(k, **options)).fit(X_train, y_train)
            result = model.predict(X_test)
        else:
            result = self.knn(X_train, y_train, X_test, k, **options)
        labels = np.array(result, object)
        if result is None or labels.shape not in [(len(X_test),), (len(X_test), 1)]:
            raise WrongResult(
                f"the classifier must return {len(X_test)} labels, one for each row of X_test, "
                f"but it returned {repr(result)[:60]}"
            )
        return labels.ravel()
