"""The result of fitting any model: checks each request, then hands it on."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from partita.arrays import Floats, Integers
from partita.checks import choice, flag, integer
from partita.errors import Interrupted, MissingMethod
from partita.memory import require_memory
from partita.parts.spec import Spec
from partita.results import arguments, clusters, convergence, loo, storage
from partita.results.export import to_arviz
from partita.results.layout import Section
from partita.results.partitions import CredibleBall, by_size
from partita.results.posterior import Posterior, Saved, Stopped
from partita.results.summary import (
    Summary,
    cluster_sections,
    headline,
    is_quick_to_search,
    summarise,
)
from partita.running.workers import Workers

_LOSSES = ("vi", "binder")


class Fit(ABC):
    """A fitted model. Tables are Polars frames, arrays are NumPy, and subjects are in input
    order."""

    models: ClassVar[str]
    """The models whose fits are of this class."""

    def __init__(self, posterior: Posterior) -> None:
        self.posterior = posterior
        self._partitions: dict[tuple[str, bool], Integers] = {}

    @classmethod
    def of(cls, sample: Callable[[], Posterior]) -> Self:
        """Runs `sample`. It warns if the chains disagree, and keeps their draws on Ctrl-C."""
        try:
            posterior = sample()
        except KeyboardInterrupt as stop:
            so_far = stop.posterior if isinstance(stop, Stopped) else None
            raise Interrupted(so_far and cls(so_far)) from None
        convergence.warn_if_unsettled(posterior)
        return cls(posterior)

    @property
    def model(self) -> Spec:
        """The model that was fitted."""
        return self.posterior.model

    @property
    def labels(self) -> Integers:
        """The sampled partitions, (chains, draws, subjects). Labels mean nothing across draws."""
        view = self.posterior.labels.view()
        view.flags.writeable = False
        return view

    @property
    def log_evidence(self) -> float | None:
        """The log marginal likelihood of an exact fit, in the data's units; otherwise None."""
        return self.posterior.log_evidence

    @property
    @abstractmethod
    def plot(self) -> Any:
        """Plots of this fit, such as `fit.plot.n_clusters()`. They need matplotlib."""

    def summary(self) -> Summary:
        """The model, its clusters, its convergence and the defaults it chose, as text."""
        return summarise(self.posterior, self._answer(), self._findings())

    def _answer(self) -> list[str]:
        """The sentences with which the summary opens."""
        partition = self._quick_partition()
        return [] if partition is None else self.posterior.answer(partition)

    def _quick_partition(self) -> Integers | None:
        is_quick = ("vi", True) in self._partitions or is_quick_to_search(self.posterior)
        return self.partition() if is_quick else None

    def _findings(self) -> list[Section]:
        """The sections of the summary that say what was found."""
        return cluster_sections(self.posterior, self._quick_partition())

    def subjects(self) -> pl.DataFrame:
        """One row per subject, in the order of `labels`: its identifier and covariates."""
        return self.posterior.subjects().clone()

    def n_clusters(self) -> pl.DataFrame:
        """The posterior law of the number of clusters: `k, probability`."""
        return self.posterior.n_clusters()

    def coclustering(self, subjects: ArrayLike | None = None) -> Floats:
        """Each pair's probability of sharing a cluster, for all subjects or those positions.

        Parameters
        ----------
        subjects : Positions, or one Boolean per subject. By default, all.
        """
        n = self.posterior.n_subjects
        chosen = None if subjects is None else arguments.positions(subjects, n)
        size = n if chosen is None else len(chosen)
        require_memory(
            8 * size**2,
            f"coclustering() for {size:,} subjects",
            "pass subjects= for some of them, or use partition() and membership()",
        )
        return self.posterior.coclustering(chosen)

    def partition(self, loss: str = "vi", search: bool = True) -> Integers:
        """The partition of least expected loss: one label per subject, 0 for the largest cluster.

        Parameters
        ----------
        loss : "vi" (variation of information) or "binder".
        search : False keeps to the sampled partitions.
        """
        key = choice("loss", loss, _LOSSES), flag("search", search)
        if key not in self._partitions:
            self._partitions[key] = by_size(self.posterior.partition(*key))
        return self._partitions[key].copy()

    def top_partitions(self, n: int = 3) -> pl.DataFrame:
        """The `n` most probable partitions: `probability, k, labels`.

        Parameters
        ----------
        n : How many, at most.
        """
        n = integer("n", n, least=1, most=10**6)
        size = 24 * n * self.posterior.n_subjects
        require_memory(size, f"top_partitions({n})", "ask for fewer")
        return self.posterior.top_partitions(n)

    def membership(self, partition: ArrayLike | None = None) -> Floats:
        """Each subject's probability of each cluster, (subjects, clusters).

        In each draw, a cluster counts as the estimated cluster that holds most of its members.

        Parameters
        ----------
        partition : One label per subject, counting from 0. By default it is `fit.partition()`.
        """
        labels = self._partition(partition)
        size = 8 * len(labels) * (int(labels.max()) + 1)
        require_memory(size, "membership()", "pass a partition with fewer clusters")
        return self.posterior.membership(labels)

    def credible_ball(
        self, level: float = 0.95, loss: str = "vi", partition: ArrayLike | None = None
    ) -> CredibleBall:
        """How far from the estimate under `loss` the plausible partitions reach.

        Parameters
        ----------
        level : The posterior probability that the ball holds.
        loss : "vi" (variation of information) or "binder".
        partition : Its centre. By default it is the estimate under `loss`.
        """
        level, loss = arguments.level(level), choice("loss", loss, _LOSSES)
        centre = self.partition(loss) if partition is None else self._partition(partition)
        return self.posterior.credible_ball(centre, loss, level)

    def clusters(self, partition: ArrayLike | None = None, level: float = 0.9) -> pl.DataFrame:
        """One row per cluster: size, covariate profile, and coefficients with intervals.

        Parameters
        ----------
        partition : One label per subject, counting from 0. By default it is `fit.partition()`.
        level : The probability that each interval holds.
        """
        level = arguments.level(level)
        return clusters.describe(self.posterior, self._partition(partition), level)

    def assign(self, new: object, partition: ArrayLike | None = None) -> pl.DataFrame:
        """Places new rows by their covariates: `cluster, p_0, p_1, ..., p_new`.

        `cluster` is the most probable one, or null where a new cluster is more probable still.

        Parameters
        ----------
        new : A table in any form that `fit` takes. A known subject is placed by its history.
        partition : One label per subject, counting from 0. By default it is `fit.partition()`.
        """
        return clusters.assignments(self.posterior.assign(new, self._partition(partition)))

    def coefficients(self, level: float = 0.9) -> pl.DataFrame:
        """The coefficients that all clusters share: `name, mean, lower, upper`.

        Parameters
        ----------
        level : The probability that each interval holds.
        """
        return self.posterior.coefficients(arguments.level(level))

    def relevance(self) -> pl.DataFrame:
        """Which covariates matter: `covariate, importance, power, explained`.

        `importance` is about the share of the response's variance that depends on the column.
        """
        return self.posterior.relevance()

    def predict(self, new: object, level: float = 0.9) -> pl.DataFrame:
        """`mean`, its band `mean_lower, mean_upper`, and `lower, upper` for a new response.

        For a binary response `mean` is the event's probability. An ordinal one adds `p_<level>`.

        Parameters
        ----------
        new : A table in any form that `fit` takes. A known subject's history is used.
        level : The probability that each interval holds.
        """
        return self.posterior.predict(new, arguments.level(level))

    def density(self, new: object, grid: ArrayLike) -> Floats:
        """The predictive density of each new row's response, (rows, grid points).

        Parameters
        ----------
        new : A table in any form that `fit` takes.
        grid : Values of the response. A count or a level gets its mass.
        """
        return self.posterior.density(new, arguments.grid(grid))

    def quantiles(self, new: object, probabilities: ArrayLike) -> Floats:
        """Quantiles of each new row's response, (rows, probabilities).

        Parameters
        ----------
        new : A table in any form that `fit` takes.
        probabilities : Each above 0 and below 1.
        """
        return self.posterior.quantiles(new, arguments.probabilities(probabilities))

    def survival(self, new: object, grid: ArrayLike) -> Floats:
        """The probability that each new row's response exceeds each point, (rows, grid points).

        Parameters
        ----------
        new : A table in any form that `fit` takes.
        grid : Values of the response.
        """
        return self.posterior.survival(new, arguments.grid(grid))

    def contrast(
        self, new: object, baseline: object, level: float = 0.9, average: bool = False
    ) -> pl.DataFrame:
        """The expected response of `new` less that of `baseline`: `mean, lower, upper`.

        Parameters
        ----------
        new, baseline : Tables with as many rows, such as the same subjects in two arms.
        level : The probability that each interval holds.
        average : Whether to give one row, for the mean of the differences.
        """
        return self.posterior.contrast(
            new, baseline, arguments.level(level), flag("average", average)
        )

    def traces(self) -> dict[str, Floats]:
        """The label-free quantities behind `diagnostics`, each (chains, draws)."""
        return {name: np.array(trace) for name, trace in self.posterior.traces().items()}

    def diagnostics(self) -> pl.DataFrame:
        """`quantity, r_hat, ess`: rank-normalised split R-hat and bulk effective sample size."""
        return convergence.Diagnosis.of(self.posterior).table()

    def loo(self) -> loo.Loo:
        """Leave-one-subject-out predictive scores: PSIS-LOO, LPML and WAIC."""
        return loo.leave_one_out(self.posterior)

    def to_arviz(self, log_likelihood: bool = True) -> Any:
        """An `xarray.DataTree` of the traces and, unless turned off, each subject's likelihood.

        Parameters
        ----------
        log_likelihood : Whether to include each subject's, in each draw.
        """
        return to_arviz(self.posterior, flag("log_likelihood", log_likelihood))

    def extend(
        self,
        draws: int,
        *,
        threads: int | None = None,
        progress: bool | None = None,
        executor: Executor | None = None,
    ) -> Self:
        """A new fit with `draws` more per chain, as if it had run that long from the start.

        Parameters
        ----------
        draws : How many more each chain keeps.
        threads, progress, executor : As for `fit`.
        """
        workers = Workers(
            self.posterior.threads if threads is None else threads, progress, executor
        )
        draws = integer("draws", draws, least=1)
        return self.of(lambda: self.posterior.extend(draws, workers))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one file for `partita.load`. It holds the training columns that the model uses.

        Parameters
        ----------
        path : The file. Any older one stays whole if writing fails.
        """
        storage.write(self.posterior, path)

    def __reduce__(self) -> tuple[Any, ...]:
        held = self.posterior
        parts = type(held), held.model, held.data, held.schedule, held.to_saved(), held.threads
        return _unpickle, (type(self), *parts)

    if not TYPE_CHECKING:  # A type checker would take it that fits have every attribute.

        def __getattr__(self, name):
            for kind in Fit.__subclasses__():
                if name[0] != "_" and name in vars(kind) and not isinstance(self, kind):
                    raise MissingMethod(
                        f"{name}() needs a fit of {kind.models}; "
                        f"this is a fit of {type(self.model).__name__}"
                    )
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __repr__(self) -> str:
        return f"<Fit of {headline(self.posterior)}>"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _partition(self, partition: ArrayLike | None) -> Integers:
        if partition is None:
            return self.partition()
        return arguments.partition(partition, self.posterior.n_subjects)


def _unpickle(fit_type: type[Fit], kind: type[Posterior], *parts: Any) -> Fit:
    model, data, schedule, saved, threads = parts
    # Dask delivers arrays at any address, and Rust borrows only aligned ones.
    arrays = {
        name: np.require(array, requirements=("C", "A")) for name, array in saved.arrays.items()
    }
    posterior = kind.from_saved(model, data, schedule, Saved(saved.values, arrays))
    posterior.threads = threads
    return fit_type(posterior)
