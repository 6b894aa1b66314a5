"""The trend: the mean of a few Gaussian processes, whose hyperparameters each miss some rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from partita.arrays import Floats, Integers
from partita.data.columns import Column
from partita.errors import DataError
from partita.trend.folds import FOLDS, cross_fit
from partita.trend.inputs import Inputs, read
from partita.trend.limits import truncate
from partita.trend.linear import LinearFit, fit_line, may_bend
from partita.trend.parameters import Parameters, Prior
from partita.trend.process import Observed, Process
from partita.trend.saved import check_saved
from partita.trend.training import Training

_ROWS_AT_ONCE = 50_000
_AVERAGED_ROWS = 2000
"""An average's variance costs the square of its rows, so comes from this many, or as many as
were fitted. Fewer rows average out less, so that errs on the wide side."""
_IMPORTANCE_ROWS = 200
_CLEAR = 2.0
"""A clear gain is this many standard errors."""


@dataclass(frozen=True)
class Smooth:
    """The surface at some rows. Given shared coefficients β, it is `mean - shared @ β`."""

    mean: Floats
    variance: Floats
    shared: Floats
    """(rows, shared columns): each shared column under the same smoother as the response."""

    @classmethod
    def from_table(cls, table: Floats) -> Smooth:
        """Takes the columns in the core's order."""
        return cls(table[:, 0].copy(), table[:, -1].copy(), table[:, 1:-1].copy())


class Trend:
    """A smooth surface over the covariates, on the scale of the standardised latent response.

    Make one with `learn`, `learn_if_bent` or `from_saved`.
    """

    def __init__(
        self, columns: list[Column], unit_noise: bool, arrays: Mapping[str, Floats]
    ) -> None:
        self.columns, self._unit_noise, self._arrays = columns, unit_noise, dict(arrays)
        self._inputs = Inputs(arrays["values"], columns)
        self._prior = Prior(self._inputs)
        encoded, subjects = self._inputs.encode(arrays["values"]), arrays["subjects"]
        self._observed = Observed(encoded, arrays["shared"], subjects.astype(np.uint32))
        self._processes: list[Process] = []

    @classmethod
    def learn(
        cls,
        frame: pl.DataFrame,
        columns: list[Column],
        limits: Floats,
        shared: Floats | None = None,
        subject: Integers | None = None,
        threads: int | None = None,
        *,
        unit_noise: bool = False,
        extra_noise: Floats | None = None,
    ) -> Trend:
        """Fits the surface. The result depends on no seed, nor on the threads or rows' order.

        Parameters
        ----------
        frame
            The training rows.
        columns
            The columns that the surface runs over.
        limits
            (rows, 2): the lower and upper limits of each standardised latent response. They are
            equal for an exact value, and may be infinite.
        shared
            (rows, q): columns that enter linearly, and stay out of the surface.
        subject
            Each row's subject. A subject's rows share an intercept, and are left out together.
        threads
            The most threads to use. None means every core.
        unit_noise
            Whether the noise has variance 1, as under a probit link, or is learnt.
        extra_noise
            A known variance to add to each row's noise.
        """
        data = Training.gather(frame, columns, limits, shared, subject, extra_noise, unit_noise)
        trend, line = cls._start(data, columns)
        return trend._fit(data, line, threads)

    @classmethod
    def learn_if_bent(
        cls,
        frame: pl.DataFrame,
        columns: list[Column],
        limits: Floats,
        shared: Floats | None = None,
        subject: Integers | None = None,
        threads: int | None = None,
        *,
        unit_noise: bool = False,
        extra_noise: Floats | None = None,
    ) -> Trend | None:
        """As `learn`, but gives None at once where a linear fit's residuals show no pattern.

        Parameters
        ----------
        frame, columns, limits, shared, subject, threads, unit_noise, extra_noise
            As in `learn`.
        """
        data = Training.gather(frame, columns, limits, shared, subject, extra_noise, unit_noise)
        trend, line = cls._start(data, columns)
        return trend._fit(data, line, threads) if may_bend(line, trend._observed.encoded) else None

    @classmethod
    def _start(cls, data: Training, columns: list[Column]) -> tuple[Trend, LinearFit]:
        arrays = {
            "values": data.values,
            "shared": data.shared,
            "subjects": data.subjects.astype(float),
        }
        trend = cls(columns, data.unit_noise, arrays)
        return trend, fit_line(data, trend._observed.encoded)

    def _fit(self, data: Training, line: LinearFit, threads: int | None) -> Trend:
        self._processes, left_out, latent = cross_fit(
            self._prior, self._observed, data, line, threads
        )
        n = len(left_out)
        scores = [truncate(data.limits, *laws.T)[0] for laws in (latent, line.left_out)]
        gains = np.bincount(data.subjects, scores[0] - scores[1])
        self._arrays |= {
            "parameters": np.array([process.parameters.vector for process in self._processes]),
            "sites": np.array([process.sites for process in self._processes]),
            "left_out": data.restore(left_out),
            "scores": data.restore(np.column_stack(scores)),
            "means": data.restore(np.column_stack([latent[:, 0], line.left_out[:, 0]])),
            "gain": np.array([gains.sum(), gains.std() * np.sqrt(len(gains))]) / n,
            "importance": self._importance(data, threads),
        }
        return self

    def _importance(self, data: Training, threads: int | None) -> Floats:
        """Half the mean squared change when a column is shuffled, shared among the processes."""
        rng, n = np.random.default_rng(0), len(data.values)
        picked, d = rng.permutation(n)[:_IMPORTANCE_ROWS], len(self.columns)
        copies = np.repeat(data.values[picked, None], d + 1, axis=1)
        copies[:, np.arange(d), np.arange(d)] = data.values[rng.integers(n, size=len(picked))]
        changes = []
        for process, rows in zip(self._processes, np.array_split(copies, FOLDS), strict=True):
            table = process.sums(self._inputs.encode(rows.reshape(-1, d)), [1.0], threads)
            means = (table[:, 0] - table[:, 1:-1] @ process.effects).reshape(-1, d + 1)
            changes.append(means[:, :d] - means[:, d:])
        return np.asarray(np.sqrt((np.concatenate(changes) ** 2).mean(axis=0) / 2))

    @property
    def left_out(self) -> Smooth:
        """The surface at each training row, given the other rows or, with subjects, subjects."""
        return Smooth.from_table(self._arrays["left_out"])

    @property
    def scores(self) -> Floats:
        """(rows, 2): each row's left-out log score under the surface, and under a linear fit."""
        return self._arrays["scores"]

    @property
    def means(self) -> Floats:
        """(rows, 2): the same for the latent response's mean, shared columns' effects included."""
        return self._arrays["means"]

    @property
    def gain(self) -> tuple[float, float]:
        """The mean gain in log score over the linear fit, and its standard error."""
        return float(self._arrays["gain"][0]), float(self._arrays["gain"][1])

    @property
    def beats_line(self) -> bool:
        """Whether that gain is clear."""
        return self.gain[0] > _CLEAR * self.gain[1]

    @property
    def importance(self) -> Floats:
        """For each column, the standard deviation of the surface as that column alone varies."""
        return self._arrays["importance"]

    def predict(self, frame: pl.DataFrame, threads: int | None = None) -> Smooth:
        """The surface at new rows, given all the training rows.

        Parameters
        ----------
        frame
            The new rows. Each is predicted independently of the others.
        threads
            The most threads to use.
        """
        values = read(frame, self.columns)
        table = self._sums(values, [1.0], threads)
        table[:, -1] += np.isnan(values) @ self._missing_variances()
        return Smooth.from_table(table)

    def contrast(
        self,
        new: pl.DataFrame,
        baseline: pl.DataFrame,
        average: bool = False,
        threads: int | None = None,
        weights: Floats | None = None,
    ) -> Smooth:
        """The surface at each row of `new`, less that at the same row of `baseline`.

        Parameters
        ----------
        new, baseline
            Tables of the same height.
        average
            Whether to give one row, for the mean of the differences.
        threads
            The most threads to use.
        weights
            With `average`, (rows, 2): factors on the surface at `new` and at `baseline`. The
            slopes of an inverse link there give the variance of an effect on its scale.
        """
        if new.height != baseline.height or not new.height:
            raise DataError(
                f"`new` and `baseline` need the same rows, but have {new.height} and "
                f"{baseline.height}"
            )
        n, d = new.height, len(self.columns)
        pairs = np.stack([read(new, self.columns), read(baseline, self.columns)], axis=1)
        # What is missing from both rows is taken to be the same in both.
        missing = (np.isnan(pairs[:, 0]) != np.isnan(pairs[:, 1])) @ self._missing_variances()
        if not average:
            table = self._sums(pairs.reshape(-1, d), [1.0, -1.0], threads)
            table[:, -1] += missing
            return Smooth.from_table(table)
        signed = np.broadcast_to(1.0 if weights is None else weights, (n, 2)) * [1, -1]
        most = max(_AVERAGED_ROWS, len(self._observed.subjects))
        some = np.sort(np.random.default_rng(0).permutation(n)[:most])
        factors = (signed[some].ravel() / len(some)).tolist()
        table = self._sums(pairs[some].reshape(-1, d), factors, threads)
        if n > most:
            table[0, :-1] = (
                signed.ravel() @ self._sums(pairs.reshape(-1, d), [1.0], threads)[:, :-1] / n
            )
        table[0, -1] += missing @ (signed**2).mean(axis=1) / n**2
        return Smooth.from_table(table)

    def _missing_variances(self) -> Floats:
        """Learnt where the training rows had holes, and otherwise all that the column explains."""
        learnt = np.mean([process.parameters.missing for process in self._processes], axis=0)
        return np.where(self._inputs.has_missing, learnt, self.importance**2)

    def _sums(self, values: Floats, weights: list[float], threads: int | None) -> Floats:
        """The processes' disagreement adds the hyperparameters' uncertainty to the variance."""
        size, parts = len(weights) * max(1, _ROWS_AT_ONCE // len(weights)), []
        for start in range(0, max(len(values), 1), size):
            rows = self._inputs.encode(values[start : start + size])
            tables = np.array([process.sums(rows, weights, threads) for process in self._processes])
            effects = np.mean([process.effects for process in self._processes], axis=0)
            parts.append(tables.mean(axis=0))
            parts[-1][:, -1] += (tables[:, :, 0] - tables[:, :, 1:-1] @ effects).var(axis=0)
        return np.concatenate(parts)

    def to_saved(self) -> tuple[dict[str, Any], dict[str, Floats]]:
        """JSON values, and named arrays of floats."""
        columns = [column.to_plain() for column in self.columns]
        arrays = {"effects": np.array([process.effects for process in self._processes])}
        return {"columns": columns, "unit_noise": self._unit_noise}, self._arrays | arrays

    @classmethod
    def from_saved(cls, plain: Mapping[str, Any], arrays: Mapping[str, Floats]) -> Trend:
        """The inverse of `to_saved`. It learns nothing, and raises `DataError` on damaged input.

        Parameters
        ----------
        plain, arrays
            What `to_saved` returned.
        """
        columns, arrays = check_saved(plain, arrays)
        trend = cls(columns, plain["unit_noise"], arrays)
        if arrays["parameters"].shape[1] != len(trend._prior.mean):
            raise DataError("the saved trend is damaged: 'parameters' has the wrong shape")
        for vector, sites, effects in zip(
            arrays["parameters"], arrays["sites"], arrays["effects"], strict=True
        ):
            parameters = Parameters(trend._prior, vector, plain["unit_noise"])
            trend._processes.append(Process(parameters, trend._observed, sites, effects))
        return trend
