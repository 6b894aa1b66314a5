"""What `Fit` needs from a method of inference."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from partita.arrays import Floats, Integers
from partita.models.run import Schedule, Workers
from partita.models.spec import Spec


@dataclass(frozen=True)
class Roles:
    """The part that each training column plays."""

    response: str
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


class Posterior(ABC):
    """Draws, or an exact solution, for one model and one data set."""

    kind: ClassVar[str]
    """Names the subclass in saved files."""

    model: Spec
    data: pl.DataFrame
    """The training columns that the model uses."""
    roles: Roles
    schedule: Schedule
    threads: int | None = None
    log_evidence: float | None = None
    """Set by exact fits alone, whose draws are independent."""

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

    @abstractmethod
    def extend(self, draws: int, workers: Workers) -> Self:
        """A new posterior with `draws` more per chain."""

    @abstractmethod
    def to_saved(self) -> Saved: ...

    @classmethod
    @abstractmethod
    def from_saved(cls, model: Spec, data: pl.DataFrame, schedule: Schedule, saved: Saved) -> Self:
        """The inverse of `to_saved`."""
