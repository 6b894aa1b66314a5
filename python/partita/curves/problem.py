"""A series with every default resolved: all that the core needs."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from partita import _core
from partita.curves.series import Series

Prior: TypeAlias = dict[str, Any]
"""A prior in standard units, with the fields of the core's `curves::prior::Prior`."""


@dataclass(frozen=True, eq=False)
class Problem:
    """It pickles, so that chains can run in other processes."""

    series: Series
    prior: Prior
    rounding: float = 0.0
    """A variance added to each response, without which a noiseless curve would fit its rounding."""

    @property
    def terms(self) -> int:
        """The most coefficients that a run can have."""
        return max(len(family["mean"]) for family in self.prior["families"])

    @property
    def is_binary(self) -> bool:
        return self.prior["noise"] is None

    @property
    def is_centred(self) -> bool:
        """Whether each run's prior is on a basis of its own."""
        return self.prior["margin"] is not None

    @cached_property
    def sums(self) -> _core.RunSeries:
        totals = self.series.totals.copy()
        totals[:, 2] += self.rounding * totals[:, 0]
        # Dask can hand a worker misaligned arrays, and a copy is aligned.
        return _core.RunSeries(self.series.x.copy(), totals.ravel(), self.terms)

    @cached_property
    def core(self) -> _core.RunModel:
        return _core.RunModel(self.sums, json.dumps(self.prior))

    def under(self, prior: Prior) -> Problem:
        """The same series, sharing its sums, under another prior of as many terms."""
        problem = Problem(self.series, prior, self.rounding)
        problem.__dict__["sums"] = self.sums
        return problem

    def __reduce__(self) -> tuple[Any, ...]:
        return Problem, (self.series, self.prior, self.rounding)
