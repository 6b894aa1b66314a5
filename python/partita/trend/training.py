"""The training rows, checked, and put in an order that does not depend on the given one."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from partita.arrays import Floats, Integers
from partita.data.columns import Column
from partita.errors import ModelError
from partita.memory import require_memory
from partita.trend.inputs import MOST_LEVELS, read

MOST_PER_SUBJECT = 1000
"""A larger subject is cut into pieces, as leaving one out costs the cube of its size."""
MOST_INPUTS = 2000
_WILD = 5
"""A wild response lies this many times the range of the central 98% beyond that range."""


@dataclass(frozen=True)
class Training:
    """Subjects are shuffled and numbered from 0, and each one's rows are adjacent."""

    order: Integers
    """Each row's place in the caller's table."""
    values: Floats
    limits: Floats
    extra: Floats
    shared: Floats
    subjects: Integers
    unit_noise: bool

    @classmethod
    def gather(
        cls,
        frame: pl.DataFrame,
        columns: list[Column],
        limits: Floats,
        shared: Floats | None,
        subject: Integers | None,
        extra_noise: Floats | None,
        unit_noise: bool,
    ) -> Training:
        """Takes the arguments of `Trend.learn`."""
        n = frame.height
        limits = np.asarray(limits, float)
        extra = np.zeros(n) if extra_noise is None else np.asarray(extra_noise, float)
        shared = np.zeros((n, 0)) if shared is None else np.asarray(shared, float)
        subject = np.arange(n) if subject is None else np.asarray(subject)
        low, high = limits.T if limits.shape == (n, 2) else np.full((2, 1), np.nan)
        width = sum(min(len(c.levels or "x"), MOST_LEVELS) for c in columns)
        for holds, message in [
            (n >= 2 and columns, "at least two rows and one covariate"),
            (width <= MOST_INPUTS, f"at most {MOST_INPUTS} covariates and levels, not {width}"),
            (
                ((low <= high) & (low < np.inf) & (high > -np.inf)).all(),
                "`limits` to hold a lower and an upper limit for each row",
            ),
            (
                extra.shape == (n,) and ((extra >= 0) & (extra < np.inf)).all(),
                "`extra_noise` to hold a finite variance for each row",
            ),
            (
                shared.ndim == 2 and len(shared) == n and np.isfinite(shared).all(),
                "`shared` to hold finite numbers for each row",
            ),
            (
                np.abs(np.clip(0, low, high)).max(initial=0) < 1e100,
                "a standardised response",
            ),
            (subject.shape == (n,), "`subject` to hold an index for each row"),
        ]:
            if not holds:
                raise ModelError(f"a trend needs {message}")
        require_memory(200 * n * width, f"a trend of {n:,} rows", "set trend=False")

        values = read(frame, columns)
        order = np.lexsort((extra, *limits.T, *shared.T, *values.T))
        order = order[np.random.default_rng(0).permutation(n)]
        _, first, labels = np.unique(subject[order], return_index=True, return_inverse=True)
        by_subject = np.argsort(first[labels], kind="stable")
        order, starts = order[by_subject], first[labels][by_subject]
        within = np.arange(n) - np.searchsorted(starts, starts)
        subjects = (np.cumsum(within % MOST_PER_SUBJECT == 0) - 1).astype(np.uint32)
        extra = extra[order] + _wild_noise(limits[order])
        return cls(order, values[order], limits[order], extra, shared[order], subjects, unit_noise)

    @property
    def is_exact(self) -> bool:
        """Whether every response is one value."""
        return bool((self.limits[:, 0] == self.limits[:, 1]).all())

    @property
    def has_subjects(self) -> bool:
        """Whether any subject has several rows."""
        return bool(self.subjects[-1] + 1 < len(self.subjects))

    @property
    def standard_shared(self) -> Floats:
        """The shared columns, centred and scaled."""
        spread = self.shared.std(axis=0)
        return np.asarray((self.shared - self.shared.mean(axis=0)) / np.where(spread, spread, 1))

    def restore(self, values: Floats) -> Floats:
        """Puts a value for each row in the caller's order."""
        restored = np.empty_like(values)
        restored[self.order] = values
        return restored


def _wild_noise(limits: Floats) -> Floats:
    """A variance for each wild response, large enough that it cannot bend the surface."""
    nearest = np.clip(0, *limits.T)
    outer = 1 + len(limits) // 100
    low, high = np.sort(nearest)[[outer, -1 - outer]]
    distance = np.maximum(low - nearest, nearest - high)
    is_wild = (high > low) & (distance > _WILD * (high - low))
    return np.asarray(np.where(is_wild, distance**2, 0.0))
