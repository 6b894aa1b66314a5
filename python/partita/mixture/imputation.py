"""The law of a row's missing predictors, given its other ones, by predictive mean matching.

Least squares predicts the missing values. The training rows with the nearest predictions are the
row's donors, and each lends its level, or its residual. Skew, bounds and humps so carry over.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from partita.arrays import Flags, Floats, Integers
from partita.parts.features import Features, patterns

DONORS = 64
_CANDIDATES = 16
"""The sampler chooses among this many of a row's donors."""
_SMOOTHING = 0.25
"""It adds normal noise to a number, of this share of the donors' standard deviation."""
_POOL = 4000


@dataclass(frozen=True)
class Completions:
    """`DONORS` ways to complete each of some rows."""

    regressors: Features
    pool: pl.DataFrame
    donors: Integers
    """(rows, donors): rows of the pool."""
    values: Floats
    """(rows, donors, regressors)."""

    def read(self, features: Features, frame: pl.DataFrame) -> Floats:
        """Any features of those rows, one donor after another, with their predictors completed."""
        values = features.read(frame).repeat(DONORS, axis=0)
        names = [feature.column.name for feature in self.regressors.features]
        for at, feature in enumerate(features.features):
            if feature.column.name in names:
                lent = Features((feature,)).read(self.pool)[self.donors.ravel(), 0]
                if not feature.column.levels:
                    source = names.index(feature.column.name)
                    own = self.regressors.features[source]
                    lent = feature.scaled(own.unscaled(self.values[:, :, source].ravel()))
                values[:, at] = np.where(np.isnan(values[:, at]), lent, values[:, at])
        return values


class Donors:
    """The training rows, from which missing predictors are completed."""

    def __init__(self, regressors: Features, frame: pl.DataFrame) -> None:
        # Shuffled, so that donors who tie are not the first rows of a sorted table.
        self.pool = frame[np.random.default_rng(0).permutation(frame.height)[:_POOL]]
        self.regressors, self.filled = regressors, regressors.read(self.pool)
        self.is_seen = ~np.isnan(self.filled)
        self.is_number = np.array([not feature.column.levels for feature in regressors.features])
        regressors.fill(self.filled)

    def complete(self, values: Floats) -> Completions:
        """For rows of the regressors, each of which lacks some."""
        donors = np.zeros((len(values), DONORS), np.intp)
        completed = values[:, None].repeat(DONORS, axis=1)
        for rows, seen in patterns(np.isnan(values), complete=False):
            holes = np.ix_(rows, np.arange(DONORS), np.flatnonzero(~seen))
            donors[rows], completed[holes] = self._match(values[rows], seen)
        return Completions(self.regressors, self.pool, donors, completed)

    def _match(self, values: Floats, seen: Flags) -> tuple[Integers, Floats]:
        from scipy.spatial import KDTree  # Slow to import, and most tables have no need of it.

        able = np.flatnonzero(self.is_seen[:, ~seen].all(axis=1))
        able = able if len(able) >= 5 else np.arange(len(self.filled))
        theirs = self.regressors.expected(self.filled[able], seen)
        ours = self.regressors.expected(values, seen)
        count = min(DONORS, max(len(able) // 3, 2))
        nearest = np.asarray(KDTree(theirs).query(ours, count)[1])[:, np.arange(DONORS) % count]
        lent = self.filled[able][:, ~seen][nearest]
        return able[nearest], lent + (ours[:, None] - theirs[nearest]) * self.is_number[~seen]

    def candidates(self, values: Floats) -> tuple[Integers, Integers, Floats, Floats]:
        """Each missing value's row and column, its candidates, and its noise's deviation."""
        rows, columns = np.nonzero(np.isnan(values))
        lacking, parts = np.unique(rows), []
        for chunk in np.array_split(lacking, 1 + len(lacking) * values.shape[1] // 100_000):
            completed, is_missing = self.complete(values[chunk]).values, np.isnan(values[chunk])
            # Evenly spaced ranks of the first missing value spread better than a random few.
            first = completed[np.arange(len(chunk)), :, is_missing.argmax(axis=1)]
            chosen = first.argsort(axis=1)[:, DONORS // _CANDIDATES // 2 :: DONORS // _CANDIDATES]
            parts.append(
                np.take_along_axis(completed, chosen[:, :, None], 1).swapaxes(1, 2)[is_missing]
            )
        candidates = np.concatenate(parts)
        return (
            rows,
            columns,
            candidates,
            _SMOOTHING * candidates.std(axis=1) * self.is_number[columns],
        )
