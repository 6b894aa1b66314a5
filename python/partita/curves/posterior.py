"""What the recursion and reversible jump have in common: answers from weighted runs and draws."""

from __future__ import annotations

import dataclasses
import math
from abc import abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from partita import _core
from partita.arrays import Floats, Integers
from partita.curves import tables
from partita.curves.draws import Draws
from partita.curves.problem import Problem
from partita.curves.series import Series, Units
from partita.errors import ModelError
from partita.memory import require_memory
from partita.results.partitions import by_size, k_table, top_table
from partita.results.posterior import Posterior, Roles, Saved
from partita.running.schedule import Schedule

if TYPE_CHECKING:
    from partita.models.restricted import RestrictedDPM

_PREDICTED = ["mean", "mean_lower", "mean_upper", "lower", "upper"]


@dataclasses.dataclass(frozen=True, eq=False)
class Setting:
    """A model with its data, before any inference."""

    model: RestrictedDPM
    data: pl.DataFrame
    problem: Problem
    choices: list[str]
    """Sentences on the defaults that were chosen."""

    def to_plain(self) -> dict[str, Any]:
        return {
            "units": dataclasses.asdict(self.problem.series.units),
            "prior": self.problem.prior,
            "rounding": self.problem.rounding,
            "choices": self.choices,
        }

    @classmethod
    def from_plain(cls, model: Any, data: pl.DataFrame, plain: dict[str, Any]) -> Setting:
        binary, units = plain["prior"]["noise"] is None, Units(**plain["units"])
        series = Series.read(data, model.x, model.response, binary, units)
        problem = Problem(series, plain["prior"], plain["rounding"])
        return cls(model, data, problem, list(plain["choices"]))


class CurvePosterior(Posterior):
    """The posterior of a `RestrictedDPM`."""

    def __init__(self, setting: Setting, schedule: Schedule, threads: int | None) -> None:
        self.setting, self.schedule, self.threads = setting, schedule, threads
        self.model, self.data = setting.model, setting.data
        self.problem, self.series = setting.problem, setting.problem.series
        levels = self.series.response.levels if self.problem.is_binary else None
        x = (setting.model.x,)
        self.roles = Roles(setting.model.response, x, x, levels=levels and tuple(map(str, levels)))

    @property
    @abstractmethod
    def draws(self) -> Draws:
        """Chain after chain."""

    @property
    @abstractmethod
    def weights(self) -> _core.RunWeights: ...

    @abstractmethod
    def most_probable(self, n: int) -> list[tuple[float, Integers]]:
        """Up to `n` partitions, each as its probability and the ends of its runs."""

    @property
    def n_subjects(self) -> int:
        return self.data.height

    @cached_property
    def labels(self) -> Integers:
        shape = self.schedule.chains, self.schedule.draws, self.n_subjects
        require_memory(
            2 * math.prod(shape) * self.draws.label_type().itemsize,
            f"labels of shape {shape}",
            "use runs(), boundaries() or partition(), or fit with fewer draws",
        )
        return self.draws.labels(self.series.value_of_row).reshape(shape)

    def subjects(self) -> pl.DataFrame:
        return self.data[:, list(self.roles.covariates)]

    def traces(self) -> dict[str, Floats]:
        return self._traces

    @cached_property
    def _traces(self) -> dict[str, Floats]:
        totals = self.problem.core.totals(self.draws, self.threads) - self._ln_jacobian()
        traces = {"k": self.draws.k.astype(np.float64), "log_likelihood": totals}
        return {name: trace.reshape(self.schedule.chains, -1) for name, trace in traces.items()}

    def _ln_jacobian(self) -> float:
        return self.n_subjects * math.log(self.series.units.y_scale)

    def predict(self, new: object, level: float) -> pl.DataFrame:
        x, index = np.unique(self.series.new_x(new), return_inverse=True)
        if self.problem.is_binary:
            flat = self.problem.core.predict_probit(self.draws, x, level, self.threads)
            rows = tables.with_binary_limits(flat.reshape(-1, 3), level)
        else:
            rows = self.weights.predict(x, level, self.threads).reshape(-1, 5)
            rows = rows * self.series.units.y_scale + self.series.units.y_centre
        return pl.DataFrame(rows[index], schema=_PREDICTED, orient="row")

    def density(self, new: object, grid: Floats) -> Floats:
        x, units = self.series.new_x(new), self.series.units
        what = f"density() for {len(x):,} rows and {len(grid):,} points"
        require_memory(32 * len(x) * len(grid), what, "ask for fewer rows at a time")
        if self.problem.is_binary:
            return tables.binary_masses(self.predict(new, 0.5)["mean"].to_numpy(), grid)
        distinct, index = np.unique(x, return_inverse=True)
        points = np.clip((grid - units.y_centre) / units.y_scale, -1e100, 1e100)
        flat = self.weights.density(distinct, points, self.threads)
        return flat.reshape(len(distinct), len(grid))[index] / units.y_scale

    def log_likelihood(self, start: int, stop: int) -> Floats:
        values, y = self.series.value_of_row[start:stop], self.series.y[start:stop]
        order = np.argsort(values)
        flat = self.problem.core.by_row(
            self.draws, values[order].tolist(), y[order].tolist(), self.threads
        )
        flat -= math.log(self.series.units.y_scale)
        return flat.reshape(self.schedule.chains, -1, len(order)).take(np.argsort(order), axis=2)

    def n_clusters(self) -> pl.DataFrame:
        return k_table(*self.weights.n_runs())

    def coclustering(self, subjects: Integers | None) -> Floats:
        chosen = self.series.value_of_row[slice(None) if subjects is None else subjects]
        values, index = np.unique(chosen, return_inverse=True)
        what = f"coclustering() for {len(index):,} subjects"
        require_memory(8 * (len(values) ** 2 + len(index) ** 2), what, "use boundaries()")
        matrix = self.weights.coclustering(values.tolist(), self.threads)
        return matrix.reshape(len(values), len(values))[np.ix_(index, index)]

    def top_partitions(self, n: int) -> pl.DataFrame:
        probabilities, partitions = zip(*self.most_probable(n), strict=True)
        return top_table(probabilities, [self._labels_of(ends) for ends in partitions])

    def partition(self, loss: str, search: bool) -> Integers:
        if search:
            return self._labels_of(np.array(self.weights.least_loss(loss == "binder")))
        losses = self.weights.expected_losses(self.draws, loss == "binder", self.threads)
        return self.draw(int(losses.argmin()))

    def draw(self, index: int) -> Integers:
        return self._labels_of(self.draws.ends[slice(*self.draws.offsets()[index : index + 2])])

    def distances(self, partition: Integers, loss: str) -> Floats:
        if (runs := tables.as_runs(self.series, partition)) is None:
            return super().distances(partition, loss)
        return self.draws.distances(runs[0], self.series.rows_before(), loss)

    def membership(self, partition: Integers) -> Floats:
        if (runs := tables.as_runs(self.series, partition)) is None:
            return super().membership(partition)
        return self.draws.membership(*runs, self.series.rows_before())[self.series.value_of_row]

    def assign(self, new: object, partition: Integers) -> Floats:
        return tables.places(self.problem, self.series.new_x(new), *self._runs_of(partition))

    def cluster_coefficients(self, partition: Integers, level: float) -> pl.DataFrame:
        ends, labels = self._runs_of(partition)
        return tables.coefficients(self.problem, ends, level, self.threads)[np.argsort(labels)]

    def coefficients(self, level: float) -> pl.DataFrame:
        numbers = dict.fromkeys(["mean", "lower", "upper"], pl.Float64)
        return pl.DataFrame(schema={"name": pl.String, **numbers})

    def runs(self, level: float) -> pl.DataFrame:
        ends, labels = self._runs_of(by_size(self.partition("vi", True)))
        x, cuts = self._distinct_x(), np.append(0, ends)
        sizes = np.diff(self.series.rows_before()[cuts]).astype(np.int64)
        spans = pl.DataFrame(
            {"cluster": labels, "from": x[cuts[:-1]], "to": x[ends - 1], "size": sizes}
        )
        return spans.hstack(tables.coefficients(self.problem, ends, level, self.threads))

    def boundaries(self) -> pl.DataFrame:
        x, probability = self._distinct_x(), self.weights.boundaries()[1:-1]
        return pl.DataFrame({"left": x[:-1], "right": x[1:], "probability": probability})

    def _distinct_x(self) -> pl.Series:
        return self.data[self.series.x_column.name][self.series.row_of_value()]

    def _labels_of(self, ends: Integers) -> Integers:
        lengths = np.ediff1d(ends.astype(np.int64), to_begin=ends[0].item())
        by_value = np.repeat(np.arange(len(ends)), lengths)
        return by_value[self.series.value_of_row]

    def _runs_of(self, partition: Integers) -> tuple[Integers, Integers]:
        if (runs := tables.as_runs(self.series, partition)) is None:
            raise ModelError(
                "each cluster of partition must be a run of consecutive "
                f"{self.series.x_column.name!r}, with tied rows together"
            )
        return runs

    def _saved(self, **values: Any) -> Saved:
        return Saved({**self.setting.to_plain(), **values}, self.draws._asdict())


def saved_draws(saved: Saved, schedule: Schedule) -> Draws:
    """The draws that `CurvePosterior._saved` wrote."""
    draws = Draws.joined([tuple(saved.arrays[name] for name in Draws._fields)])
    if len(draws.k) != schedule.chains * schedule.draws:
        raise ModelError("the number of draws is not that of the schedule")
    return draws


def require_room_for(schedule: Schedule, runs: float, is_binary: bool) -> None:
    """Refuses draws of about so many `runs` each if they and their summaries cannot be held."""
    require_memory(
        schedule.chains * schedule.draws * (100 + runs * (200 if is_binary else 50)),
        f"{schedule.chains:,} chains of {schedule.draws:,} draws",
        "keep fewer draws",
    )
