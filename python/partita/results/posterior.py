"""What `Fit` needs from a method of inference."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from partita import _core
from partita.arrays import Floats, Integers
from partita.errors import ModelError
from partita.parts.spec import Spec
from partita.results.partitions import CredibleBall, by_size, k_table, top_table
from partita.running.schedule import Schedule
from partita.running.workers import Workers


@dataclass(frozen=True)
class Roles:
    """The part that each training column plays."""

    response: str
    """Empty for a model that has none."""
    covariates: tuple[str, ...]
    predictors: tuple[str, ...]
    subject: str | None = None
    levels: tuple[str, ...] | None = None
    """The values of a binary or ordinal response, lowest first."""


@dataclass(frozen=True)
class Saved:
    """A posterior as JSON values and arrays, with every default resolved."""

    values: dict[str, Any]
    arrays: dict[str, NDArray[np.generic]]


class Stopped(KeyboardInterrupt):
    """Ctrl-C, with the posterior of the draws so far, if there are any."""

    def __init__(self, posterior: Posterior | None) -> None:
        self.posterior = posterior


class Posterior(ABC):
    """Draws, or an exact solution, for one model and one data set.

    `Fit` checks arguments and memory before it calls any of this. A `partition` passed in has one
    label per subject, from 0 with none skipped; `loss` is "vi" or "binder".
    """

    kind: ClassVar[str]
    """Names the subclass in saved files."""

    model: Spec
    data: pl.DataFrame
    """The training columns that the model uses."""
    roles: Roles
    schedule: Schedule
    threads: int | None = None
    log_evidence: float | None = None
    """Set by exact fits alone."""
    label_step: int = 1
    """One draw in this many has labels."""
    is_sampled: bool = True
    """False where a recursion takes the place of Markov chains, and draws are independent."""

    @property
    @abstractmethod
    def n_subjects(self) -> int: ...

    @property
    @abstractmethod
    def labels(self) -> Integers:
        """(chains, draws, subjects), unsigned and narrowest, from 0 with no label skipped."""

    @abstractmethod
    def subjects(self) -> pl.DataFrame:
        """One row per subject: its identifier, if any, and its covariates."""

    @abstractmethod
    def notes(self) -> list[str]:
        """Sentences for `summary()`: the route taken, and the defaults that were chosen."""

    @abstractmethod
    def traces(self) -> dict[str, Floats]:
        """Label-free quantities, each (chains, draws): `k`, `log_likelihood` and any others."""

    @abstractmethod
    def predict(self, new: object, level: float) -> pl.DataFrame:
        """See `Fit.predict`. `new` is anything that `read_table` takes."""

    @abstractmethod
    def density(self, new: object, grid: Floats) -> Floats:
        """(rows, grid points)."""

    @abstractmethod
    def quantiles(self, new: object, probabilities: Floats) -> Floats:
        """(rows, probabilities)."""

    @abstractmethod
    def survival(self, new: object, grid: Floats) -> Floats:
        """(rows, grid points)."""

    @abstractmethod
    def contrast(self, new: object, baseline: object, level: float, average: bool) -> pl.DataFrame:
        """`mean, lower, upper`."""

    @abstractmethod
    def assign(self, new: object, partition: Integers) -> Floats:
        """(rows, k + 1): each new row's probability of each cluster, and last of a new one."""

    @abstractmethod
    def cluster_coefficients(self, partition: Integers, level: float) -> pl.DataFrame:
        """One row per cluster: `name`, `name_lower`, `name_upper` for each parameter."""

    @abstractmethod
    def coefficients(self, level: float) -> pl.DataFrame:
        """Shared coefficients: `name, mean, lower, upper`."""

    @abstractmethod
    def log_likelihood(self, start: int, stop: int) -> Floats:
        """(chains, draws, stop - start), for those subjects, with their own cluster summed out."""

    def left_out(self, start: int, stop: int) -> Floats:
        """The same as (draws, stop - start), from as many draws as leave-one-out scores need."""
        return self.log_likelihood(start, stop).reshape(-1, stop - start)

    @abstractmethod
    def extend(self, draws: int, workers: Workers) -> Self:
        """A new posterior with `draws` more per chain."""

    @abstractmethod
    def to_saved(self) -> Saved: ...

    @classmethod
    @abstractmethod
    def from_saved(cls, model: Spec, data: pl.DataFrame, schedule: Schedule, saved: Saved) -> Self:
        """The inverse of `to_saved`."""

    @classmethod
    def migrated(cls, saved: Saved, format: int) -> Saved:
        """What a file of that format holds, as `to_saved` would now give it."""
        return saved

    # Summaries of the partition. A posterior that knows better than its labels overrides them.

    def n_clusters(self) -> pl.DataFrame:
        """The law of k, as `k_table` gives it."""
        k, counts = np.unique(self.traces()["k"], return_counts=True)
        return k_table(k, counts / counts.sum())

    def coclustering(self, subjects: Integers | None) -> Floats:
        """Each pair's probability of sharing a cluster, for those positions or for all."""
        draws = self._draws() if subjects is None else self._draws().take(subjects, axis=1)
        return _core.coclustering(draws, self.threads)

    def top_partitions(self, n: int) -> pl.DataFrame:
        """At most `n` partitions, most probable first, as `top_table` gives them."""
        draws = self._draws()
        index, shares = _core.most_frequent(draws, n, self.threads)
        return top_table(shares, [draws[i] for i in index])

    def partition(self, loss: str, search: bool) -> Integers:
        """The partition of least expected loss, labelled in any way."""
        return _core.point_estimate(self._draws(), loss, search, self.threads)

    def membership(self, partition: Integers) -> Floats:
        """(subjects, k). A drawn cluster counts as the one of `partition` holding most of it."""
        return _core.membership(self._draws(), partition.astype(np.uint32), self.threads)

    def distances(self, partition: Integers, loss: str) -> Floats:
        """The distance to each draw, chain after chain, in the units of `CredibleBall.radius`."""
        return _core.distances(self._draws(), partition.astype(np.uint32), loss, self.threads)

    def draw(self, index: int) -> Integers:
        """The labels of one draw, counting chain after chain."""
        labels: Integers = self._draws()[index]
        return labels

    def credible_ball(self, partition: Integers, loss: str, level: float) -> CredibleBall:
        """Built on `distances`, `draw` and the trace of k."""
        distance = self.distances(partition, loss)
        radius = float(np.quantile(distance, level, method="inverted_cdf"))
        inside = np.flatnonzero(distance <= radius + 1e-12)
        k = self.traces()["k"][:, :: self.label_step].ravel()[inside]

        def most_distant(among: Integers) -> Integers:
            return by_size(self.draw(int(among[distance[among].argmax()])))

        bounds = inside[k == k.min()], inside[k == k.max()], inside
        return CredibleBall(level, loss, radius, *map(most_distant, bounds))

    def answer(self, partition: Integers) -> list[str]:
        """What this estimate says, in plain words."""
        return []

    def relevance(self) -> pl.DataFrame:
        """See `Fit.relevance`."""
        model = type(self.model).__name__
        raise ModelError(
            "relevance() needs a fit of a model whose covariates steer the partition; "
            f"this is a fit of {model}"
        )

    def _draws(self) -> Integers:
        return np.require(self.labels, requirements=("C", "A")).reshape(-1, self.n_subjects)
