"""Sampled partitions, kept as the ends of their runs."""

from __future__ import annotations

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
    """For a probit, eight for each run; otherwise empty."""

    @classmethod
    def joined(cls, parts: Sequence[tuple[NDArray[np.generic], ...]]) -> Draws:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def by_chain(self, chains: int) -> list[Draws]:
        """Undoes `joined` for chains of one length."""
        counts = self.k.reshape(chains, -1)
        stops = np.cumsum(counts.sum(axis=1, dtype=np.int64))[:-1]
        width = len(self.coefficients) // len(self.ends)
        parts = counts, np.split(self.ends, stops), np.split(self.coefficients, stops * width)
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

    def overlaps(self, ends: Integers, rows_before: Floats) -> tuple[Integers, Integers, Floats]:
        """Each drawn run and run of `ends` that meet, in order, and how many rows they share."""
        starts = self.starts()
        first, last = np.searchsorted(ends, starts, "right"), np.searchsorted(ends, self.ends)
        counts = last - first + 1
        drawn = np.repeat(np.arange(len(starts)), counts)
        other = np.arange(len(drawn)) - np.repeat(np.cumsum(counts) - counts - first, counts)
        low = np.maximum(starts[drawn], np.append(0, ends)[other])
        high = np.minimum(self.ends[drawn], ends[other])
        return drawn, other, rows_before[high] - rows_before[low]

    def distances(self, ends: Integers, rows_before: Floats, loss: str) -> Floats:
        """From the partition `ends` to each draw: VI in bits, or the share of differing pairs."""

        def term(rows: Floats) -> Floats:
            share: Floats = rows / rows_before[-1]
            return share**2 if loss == "binder" else share * np.log2(share)

        drawn, _, shared = self.overlaps(ends, rows_before)
        by_run = term(rows_before[self.ends] - rows_before[self.starts()])
        by_run -= 2 * np.bincount(drawn, term(shared))
        own = term(np.diff(rows_before[np.append(0, ends)])).sum()
        distances: Floats = np.maximum(own + np.add.reduceat(by_run, self.offsets()[:-1]), 0.0)
        return distances

    def membership(self, ends: Integers, labels: Integers, rows_before: Floats) -> Floats:
        """(values, runs of `ends` by their `labels`). A drawn run counts as its largest overlap."""
        drawn, other, shared = self.overlaps(ends, rows_before)
        order = np.lexsort((labels[other], -shared, drawn))
        match = labels[other[order[np.searchsorted(drawn, np.arange(len(self.ends)))]]]
        changes = np.zeros((len(rows_before), len(ends)))
        np.add.at(changes, (self.starts(), match), 1.0)
        np.add.at(changes, (self.ends, match), -1.0)
        return np.cumsum(changes, axis=0, out=changes)[:-1] / len(self.k)
