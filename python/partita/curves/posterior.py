"""What the recursion and reversible jump have in common: answers from weighted runs and draws."""

import math
from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from partita import _core
from partita.arrays import Floats, Integers
from partita.curves import counts, tables
from partita.curves.draws import Draws
from partita.curves.prediction import Predictor
from partita.curves.resolved import Resolved, migrated
from partita.errors import ModelError
from partita.memory import require_memory
from partita.results.partitions import by_size, k_table, top_table
from partita.results.posterior import Posterior, Roles, Saved
from partita.running.schedule import Schedule


class CurvePosterior(Posterior):
    """The posterior of a `RestrictedDPM`."""

    def __init__(self, resolved: Resolved, schedule: Schedule, threads: int | None) -> None:
        self.resolved, self.schedule, self.threads = resolved, schedule, threads
        self.model, self.data = resolved.model, resolved.data
        self.problem, self.series = resolved.problem, resolved.problem.series
        x = (self.series.x_column.name,)
        self.roles = Roles(resolved.spec.response, x, x, levels=self.series.levels)

    @property
    @abstractmethod
    def draws(self) -> Draws:
        """Chain after chain."""

    @property
    @abstractmethod
    def weights(self) -> _core.CurveRuns: ...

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
        totals = self.problem.core.totals(self.draws, self.threads) + self._ln_constant
        traces = {"k": self.draws.k.astype(np.float64), "log_likelihood": totals}
        return {name: trace.reshape(self.schedule.chains, -1) for name, trace in traces.items()}

    @cached_property
    def _ln_constant(self) -> float:
        """What takes the core's log likelihood to that of the data in their own units."""
        rows = self.problem.rows
        return counts.ln_constant(self.problem) if rows.are_counts else rows.ln_jacobians().sum()

    @property
    def _predictor(self) -> Predictor:
        return Predictor(self.problem, self.weights, self.threads)

    def predict(self, new: object, level: float) -> pl.DataFrame:
        return self._predictor.bands(new, level)

    def density(self, new: object, grid: Floats) -> Floats:
        return self._predictor.at_points(new, "density", grid)

    def survival(self, new: object, grid: Floats) -> Floats:
        return self._predictor.at_points(new, "survival", grid)

    def quantiles(self, new: object, probabilities: Floats) -> Floats:
        return self._predictor.at_points(new, "quantiles", probabilities)

    def contrast(self, new: object, baseline: object, level: float, average: bool) -> pl.DataFrame:
        return self._predictor.contrast(self.draws, new, baseline, level, average)

    def log_likelihood(self, start: int, stop: int) -> Floats:
        values = self._predictor.left_out(self.draws, np.arange(start, stop))
        return values.reshape(self.schedule.chains, -1, stop - start)

    def n_clusters(self) -> pl.DataFrame:
        return k_table(**self.weights.n_runs())

    def coclustering(self, subjects: Integers | None) -> Floats:
        chosen = self.series.value_of_row[slice(None) if subjects is None else subjects]
        values, index = np.unique(chosen, return_inverse=True)
        what = f"coclustering() for {len(index):,} subjects"
        require_memory(8 * (len(values) ** 2 + len(index) ** 2), what, "use boundaries()")
        matrix = self.weights.coclustering(values.tolist(), self.threads)
        return matrix[np.ix_(index, index)]

    def top_partitions(self, n: int) -> pl.DataFrame:
        probabilities, partitions = zip(*self.most_probable(n), strict=True)
        return top_table(probabilities, [self._labels_of(ends) for ends in partitions])

    @cached_property
    def estimate(self) -> Integers:
        """The ends of the runs of least expected variation of information."""
        return np.array(self.weights.least_loss("vi"))

    def partition(self, loss: str, search: bool) -> Integers:
        if search:
            return self._labels_of(
                self.estimate if loss == "vi" else np.array(self.weights.least_loss(loss))
            )
        losses = self.weights.expected_losses(self.draws, loss, self.threads)
        return self.draw(int(losses.argmin()))

    def draw(self, index: int) -> Integers:
        return self._labels_of(self.draws.ends[slice(*self.draws.offsets()[index : index + 2])])

    def distances(self, partition: Integers, loss: str) -> Floats:
        if (runs := tables.as_runs(self.series, partition)) is None:
            return super().distances(partition, loss)
        return self.problem.core.distances(runs[0].tolist(), self.draws, loss)

    def membership(self, partition: Integers) -> Floats:
        if (runs := tables.as_runs(self.series, partition)) is None:
            return super().membership(partition)
        return self.draws.membership(*runs, self.series.rows_before())[self.series.value_of_row]

    def assign(self, new: object, partition: Integers) -> Floats:
        x = self.series.new_x(self.series.read_new(new))
        return tables.places(self.problem, x, *self._runs_of(partition))

    def cluster_coefficients(self, partition: Integers, level: float) -> pl.DataFrame:
        ends, labels = self._runs_of(partition)
        return tables.coefficients(self.problem, ends, level, self.threads)[np.argsort(labels)]

    def coefficients(self, level: float) -> pl.DataFrame:
        numbers = dict.fromkeys(["mean", "lower", "upper"], pl.Float64)
        return pl.DataFrame(schema={"name": pl.String, **numbers})

    def runs(self, level: float) -> pl.DataFrame:
        ends, labels = self._runs_of(by_size(self._labels_of(self.estimate)))
        x, cuts = self._distinct_x(), np.append(0, ends)
        sizes = np.diff(self.series.rows_before()[cuts])
        spans = pl.DataFrame(
            {"cluster": labels, "from": x[cuts[:-1]], "to": x[ends - 1], "size": sizes}
        )
        return spans.hstack(tables.coefficients(self.problem, ends, level, self.threads))

    def jumps(self, level: float) -> pl.DataFrame:
        return tables.jumps(
            self.problem,
            self._distinct_x(),
            self.estimate,
            self.boundary_probabilities(),
            lambda values: self.weights.coclustering(values, self.threads),
            level,
            self.threads,
        )

    def boundary_probabilities(self) -> Floats:
        """Between each two neighbouring values."""
        return self.weights.boundaries()[1:-1]

    def boundaries(self) -> pl.DataFrame:
        x, probability = self._distinct_x(), self.boundary_probabilities()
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
        saved = self.resolved.to_saved()
        return Saved({**saved.values, **values}, {**saved.arrays, **self.draws._asdict()})

    @classmethod
    def migrated(cls, saved: Saved, format: int) -> Saved:
        return migrated(saved, format)


def expected_runs(weights: _core.CurveRuns) -> float:
    law = weights.n_runs()
    return float(law["k"] @ law["probability"])


def require_room_for(schedule: Schedule, runs: float, has_coefficients: bool) -> None:
    """Refuses draws of about so many `runs` each if they and their summaries cannot be held."""
    require_memory(
        schedule.chains * schedule.draws * (100 + runs * (200 if has_coefficients else 50)),
        f"{schedule.chains:,} chains of {schedule.draws:,} draws",
        "keep fewer draws",
    )
