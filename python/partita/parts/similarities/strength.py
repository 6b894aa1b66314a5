"""The default strength of a similarity, judged on covariates that have no structure.

Such covariates should neither send rows to clusters of their own nor split a cluster. The cohesion
holds a row, or the half of a cluster, by about log n. So a default is the greatest strength at
which a random set of rows
- loses a small share of log n in log g per row, against its rows standing alone, and
- gains a small multiple of log n from being halved.
The regression is not counted on to resist: under a learnt prior, copies of a cluster cost little.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from scipy.optimize import brentq

_ROW_SHARE = 0.21
"""A row's cost c multiplies the cohesion's mass by about exp(c)."""
_MOST_ROW_COST = 1.1
"""More rows allow no more, since a cloud of any size divides at some fixed strength."""
_HALVING_MULTIPLE = 1.5
_SORTING_MULTIPLE = 0.5
"""Less than for halving, since each part gains again from being sorted by the next column."""

_FEW_ROWS = 10
_LOG_STRENGTHS = (-60.0, 60.0)

type Cost = Callable[[float, float], float]
"""-log g of a random set of rows, from the strength and their number."""


@dataclass(frozen=True)
class Budget:
    """What a similarity may cost and gain, with so many subjects."""

    subjects: int

    @property
    def most_row_cost(self) -> float:
        return min(_ROW_SHARE * self._hold, _MOST_ROW_COST)

    def row_cost(self, cost: Cost, strength: float) -> float:
        """The cost per row, in a small cluster or one of all the rows, whichever is greater."""
        return max(cost(strength, size) / size for size in (_FEW_ROWS, 2 * self._large_cluster))

    def keeping_rows(self, cost: Cost, share: float = 1.0) -> float:
        """The strength at which a row costs that share of the most."""
        return _greatest(lambda strength: self.row_cost(cost, strength), share * self.most_row_cost)

    def keeping_clusters(self, cost: Cost) -> float:
        """The greatest strength at which halving a cluster at random does not pay."""
        size = self._large_cluster
        return _greatest(
            lambda strength: cost(strength, size) - 2 * cost(strength, size / 2),
            _HALVING_MULTIPLE * self._hold,
        )

    def mismatch_cost(self, minority: float, share: float) -> float:
        """The most that a row may pay for each binary column in which it is in the minority.

        `minority` is the mean number of those, and together they may cost `share` of the most.
        At a cost c, sorting m rows by an even column gains m c² / 8 more than the lost entropy,
        however small c is, so c must also fall as m grows.
        """
        even_columns = 2 * minority
        square = 8 * _SORTING_MULTIPLE * self._hold / (self._large_cluster * even_columns)
        return min(share * self.most_row_cost / minority, math.sqrt(square))

    @property
    def _large_cluster(self) -> float:
        return max(self.subjects / 2, _FEW_ROWS)

    @property
    def _hold(self) -> float:
        return math.log(2 * self._large_cluster)


def _greatest(effect: Callable[[float], float], most: float) -> float:
    """The strength at which an effect grows to `most`, or the greatest searched if it does not."""

    def excess(log_strength: float) -> float:
        try:
            return min(effect(math.exp(log_strength)) / most - 1, 1.0)
        except OverflowError:
            return 1.0

    least, greatest = _LOG_STRENGTHS
    return math.exp(brentq(excess, least, greatest) if excess(greatest) > 0 else greatest)
