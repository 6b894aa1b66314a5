"""Sampled partitions, kept as the ends of their runs."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partita.arrays import Floats, Integers


class Draws(NamedTuple):
    """Draws one after another. Positions count the distinct values of x."""

    k: NDArray[np.uint32]
    ends: NDArray[np.uint32]
    coefficients: Floats
    """(runs, 8) for a family with a latent response; otherwise (runs, 0)."""

    @classmethod
    def joined(cls, parts: Sequence[Draws]) -> Draws:
        k, ends, coefficients = zip(*(part for part in parts if len(part.k)), strict=True)
        return cls(np.concatenate(k), np.concatenate(ends), np.concatenate(coefficients))

    def by_chain(self, chains: int) -> list[Draws]:
        """Undoes `joined` for chains of one length."""
        counts = self.k.reshape(chains, -1)
        stops = np.cumsum(counts.sum(axis=1, dtype=np.int64))[:-1]
        parts = counts, np.split(self.ends, stops), np.split(self.coefficients, stops)
        return [Draws(*chain) for chain in zip(*parts, strict=True)]

    def offsets(self) -> Integers:
        """Where each draw's runs begin in `ends`, and where the last one's stop."""
        return np.append(0, np.cumsum(self.k, dtype=np.int64))

    def starts(self) -> Integers:
        starts = np.roll(self.ends, 1)
        starts[self.offsets()[:-1]] = 0
        return starts

    def each(self) -> list[NDArray[np.uint32]]:
        """The ends of each draw's runs."""
        return np.split(self.ends, self.offsets()[1:-1])

    def every(self, step: int) -> Draws:
        """The first draw and each `step`-th after it."""
        is_kept = np.repeat(np.arange(len(self.k)) % step == 0, self.k)
        return Draws(self.k[::step].copy(), self.ends[is_kept], self.coefficients[is_kept])

    def most_frequent(self, n: int) -> list[tuple[float, Integers]]:
        """The `n` commonest partitions, each as its share of the draws and its ends."""
        counts = Counter(ends.tobytes() for ends in self.each()).most_common(n)
        return [(count / len(self.k), np.frombuffer(key, np.uint32)) for key, count in counts]

    def label_type(self) -> np.dtype[np.unsignedinteger]:
        return np.min_scalar_type(int(self.k.max()) - 1)

    def labels(self, value_of_row: Integers) -> Integers:
        """(draws, rows), with runs numbered from the left."""
        numbers = np.arange(len(self.ends)) - np.repeat(self.offsets()[:-1], self.k)
        by_value = np.repeat(numbers.astype(self.label_type()), self.ends - self.starts())
        return by_value.reshape(len(self.k), -1).take(value_of_row, axis=1)

    def overlaps(self, ends: Integers, rows_before: Integers) -> tuple[Integers, ...]:
        """Each drawn run and run of `ends` that meet, in order, and how many rows they share."""
        starts = self.starts()
        first, last = np.searchsorted(ends, starts, "right"), np.searchsorted(ends, self.ends)
        counts = last - first + 1
        drawn = np.repeat(np.arange(len(starts)), counts)
        other = np.arange(len(drawn)) - np.repeat(np.cumsum(counts) - counts - first, counts)
        low = np.maximum(starts[drawn], np.append(0, ends)[other])
        high = np.minimum(self.ends[drawn], ends[other])
        return drawn, other, rows_before[high] - rows_before[low]

    def membership(self, ends: Integers, labels: Integers, rows_before: Integers) -> Floats:
        """(values, runs of `ends` by their `labels`). A drawn run counts as its largest overlap."""
        drawn, other, shared = self.overlaps(ends, rows_before)
        order = np.lexsort((labels[other], -shared, drawn))
        match = labels[other[order[np.searchsorted(drawn, np.arange(len(self.ends)))]]]
        changes = np.zeros((len(rows_before), len(ends)))
        np.add.at(changes, (self.starts(), match), 1.0)
        np.add.at(changes, (self.ends, match), -1.0)
        return np.cumsum(changes, axis=0, out=changes)[:-1] / len(self.k)
