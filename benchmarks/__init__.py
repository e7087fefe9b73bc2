"""Benchmarks. All but `processes` time a process that has been searching for a while."""

import math

from knn_fast.fallback import account

account.seconds = math.inf
