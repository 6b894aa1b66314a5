"""The forms in which every method of inference reports partitions."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from partita.arrays import Integers


@dataclass(frozen=True, eq=False)
class CredibleBall:
    """The least ball around an estimate that holds `level` of the posterior.

    Its bounds are sampled partitions inside it (Wade and Ghahramani, 2018).
    """

    level: float
    loss: str
    radius: float
    """Variation of information in bits, or the share of the n² ordered pairs that disagree."""
    coarsest: Integers = field(repr=False)
    """The most distant of those with the fewest clusters."""
    finest: Integers = field(repr=False)
    """The most distant of those with the most clusters."""
    farthest: Integers = field(repr=False)
    """The most distant of all."""


def by_size(labels: ArrayLike) -> Integers:
    """The same partition with 0 for the largest cluster; ties go by first appearance."""
    _, first, index, sizes = np.unique(
        labels, return_index=True, return_inverse=True, return_counts=True
    )
    return np.argsort(np.lexsort((first, -sizes)))[index]


def k_table(k: ArrayLike, probability: ArrayLike) -> pl.DataFrame:
    """The table of `Fit.n_clusters`."""
    return pl.DataFrame(
        {"k": np.asarray(k, np.int64), "probability": np.asarray(probability, np.float64)}
    )


def top_table(probability: ArrayLike, partitions: Sequence[Integers]) -> pl.DataFrame:
    """The table of `Fit.top_partitions`, from partitions labelled in any way."""
    labels = np.array([by_size(partition) for partition in partitions], np.int64)
    return pl.DataFrame(
        {
            "probability": np.asarray(probability, np.float64),
            "k": labels.max(axis=1) + 1,
            "labels": pl.Series(labels).arr.to_list(),
        }
    )
