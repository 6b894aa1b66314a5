"""A numeric response. Where values are tied, each is read as the interval that it stands for."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from partita.arrays import Flags, Floats, Integers
from partita.data.columns import Column
from partita.data.scales import centre_and_scale, without_wild
from partita.errors import DataError
from partita.parts.responses import PREDICTION_COLUMNS, Context, Law, Observed, Response, tails

_FEW_VALUES = 12
_MOST_STEPS = 24
"""A mean sums over this many recorded values at most. With more, rounding hardly moves it."""
_MEAN_REACH = 10.0
"""A mean on the log scale counts values up to this many times the largest seen, to be finite."""
_FARTHEST = 1e100


@dataclass(frozen=True)
class Measured(Response):
    """The response, or its logarithm, less its centre and over its scale."""

    name: str
    centre: float = 0.0
    scale: float = 1.0
    is_log: bool = False
    span: tuple[float, float] = (0.0, 0.0)
    """The least and the largest training value."""
    step: float | None = None
    """The spacing of a grid through the least value, to which the response was rounded."""
    points: tuple[float, ...] = ()
    """Instead, the few values that it takes."""
    floor: float | None = None
    ceiling: float | None = None
    """Values that stand for all beyond them."""
    is_time: bool = False
    """Whether some values are censored, so that predictions give the median too."""

    def __post_init__(self) -> None:
        self._set(span=tuple(map(float, self.span)), points=tuple(self.points))

    @property
    def has_cells(self) -> bool:
        return bool(self.step or self.points)

    def standardise(self, values: Floats) -> Floats:
        if self.is_log:
            with np.errstate(divide="ignore"):
                values = np.log(np.maximum(values, 0))
        return (values - self.centre) / self.scale

    def restore(self, latent: Floats) -> Floats:
        values = self.centre + self.scale * latent
        return np.exp(values.clip(-700, 700)) if self.is_log else values

    def record(self, values: Floats) -> Floats:
        """What would have been written down for these values."""
        if self.points:
            points = np.array(self.points)
            return np.asarray(points[np.searchsorted((points[1:] + points[:-1]) / 2, values)])
        if self.step:
            steps = np.round((values - self.span[0]) / self.step)
            values = np.round(self.span[0] + self.step * steps, 9 - int(np.log10(self.step)))
        return values.clip(-np.inf if self.floor is None else self.floor, self.ceiling)

    def _cell(self, recorded: Floats) -> tuple[Floats, Floats]:
        """The ends of each recorded value's cell, in the data's units, before any is opened."""
        if not self.points:
            return recorded - (self.step or 0) / 2, recorded + (self.step or 0) / 2
        points = np.pad(self.points, 1, "reflect", reflect_type="odd")
        edges, at = (points[1:] + points[:-1]) / 2, np.searchsorted(self.points, recorded)
        return edges[at], edges[at + 1]

    def _limits(self, recorded: Floats) -> Floats:
        lower, upper = map(self.standardise, self._cell(recorded))
        lower[recorded == self.floor], upper[recorded == self.ceiling] = -np.inf, np.inf
        return np.column_stack([lower, upper])

    def stretch(self, values: Floats) -> Floats:
        """The data's units for each of the sampler's, at these values."""
        return self.scale * np.where(self.is_log & (values > 0), values, 1.0)

    def read(
        self, series: pl.Series, censored: Flags | None, offset: Floats | None = None
    ) -> Observed:
        numbers = Column.learn(series).numbers(series)
        is_zero = self.is_log & (numbers == 0)
        numbers = np.where(is_zero, self.span[0], numbers)
        values, log_jacobian = self.standardise(numbers), -np.log(self.stretch(numbers))
        recorded = self.record(numbers)
        limits = self._limits(recorded)
        if self.has_cells:
            lower, upper = self._cell(recorded)
            log_jacobian = -np.log(upper - lower)
        else:
            log_jacobian[limits[:, 0] < limits[:, 1]] = 0.0
        if censored is not None:
            limits[censored, 0], limits[censored, 1] = values[censored], np.inf
            log_jacobian[censored] = 0.0
            values[censored & is_zero] = 0.0
        # A time of 0 was too short to record, or if censored says nothing.
        limits[is_zero, 0], log_jacobian[is_zero] = -np.inf, 0.0
        return Observed(
            values, limits if (limits[:, 0] < limits[:, 1]).any() else None, log_jacobian
        )

    def settings(self) -> dict[str, Any]:
        floor, ceiling, points = self.floor, self.ceiling, np.array(self.points)
        if self.step and (count := round(np.ptp(self.span) / self.step)) <= _MOST_STEPS:
            spare = 2 + count // 2
            points = np.unique(
                self.record(self.span[0] + self.step * np.arange(-spare, count + spare + 1))
            )
        if len(points):
            floor = float(points[0])
        if self.is_log and ceiling is None:
            ceiling = _MEAN_REACH * self.span[1]
        edges = self.standardise((points[1:] + points[:-1]) / 2)
        steps = np.column_stack([edges, np.diff(points)]).tolist()
        scales = {"centre": self.centre, "scale": self.scale, "is_log": self.is_log}
        return scales | {"floor": floor, "ceiling": ceiling, "steps": steps}

    def predict(self, law: Law, level: float) -> pl.DataFrame:
        values = law.responses(level, tails(level) + [0.5] * self.is_time)
        values[:, 3:] = self.record(self.restore(values[:, 3:]))
        return pl.DataFrame(values, [*PREDICTION_COLUMNS, *["median"] * self.is_time], orient="row")

    def quantiles(self, law: Law, probabilities: list[float]) -> Floats:
        return self.record(self.restore(law.quantiles(probabilities)))

    def threshold(self, values: Floats) -> Floats:
        nearest = self.record(values)
        lower, upper = self._limits(nearest).T
        edges: Floats = np.where(nearest > values + 1e-9 * (self.step or 0), lower, upper)
        return edges.clip(-_FARTHEST, _FARTHEST)

    def density(self, law: Law, grid: Floats) -> Floats:
        recorded = self.record(grid)
        lower, upper = self._cell(recorded)
        limits = self._limits(recorded).clip(-_FARTHEST, _FARTHEST)
        is_inside = (lower <= grid) & (grid <= upper)
        is_interval = limits[:, 0] < limits[:, 1]
        is_mass, is_exact = is_inside & is_interval, is_inside & ~is_interval
        if not is_mass.any() and is_exact.all():
            return law.densities(limits[:, 0]) / self.stretch(grid)
        exact = law.densities(limits[is_exact, 0]) / self.stretch(grid[is_exact])
        density = np.zeros((len(exact), len(grid)))
        density[:, is_exact] = exact
        edges, at = np.unique(limits[is_mass], return_inverse=True)
        beyond, at = law.survival(edges), at.reshape(-1, 2)
        widths = (upper - lower)[is_mass] if self.has_cells else 1.0
        density[:, is_mass] = (beyond[:, at[:, 0]] - beyond[:, at[:, 1]]).clip(0) / widths
        return density

    def notes(self) -> list[str]:
        said = []
        if self.is_log:
            said.append(
                f"Coefficients and noise are on the scale of log {self.name}. Predictions are in "
                "its own units."
            )
        if self.points:
            said.append(
                f"{self.name} takes {len(self.points)} values, and each was read as the interval "
                "of the values nearest to it."
            )
        if self.step:
            said.append(f"{self.name} was read as rounded to steps of {self.step:g}.")
        if self.floor == self.span[0]:
            said.append(
                f"{self.name} = {self.floor:g} was read as that or less, and no prediction is "
                "lower."
            )
        if self.ceiling is not None:
            said.append(
                f"{self.name} = {self.ceiling:g} was read as that or more, and no prediction is "
                "higher."
            )
        if self.floor == self.span[0] or self.ceiling is not None:
            said.append(
                "Coefficients describe the value before that limit; contrast() gives effects on "
                "the recorded one."
            )
        return said


def learn_measured(
    name: str, values: Floats, context: Context, *, log: bool | None, has_prior: bool
) -> Measured:
    """Chooses the scale and the intervals. A prior that is given describes the values as they
    are."""
    may_log = log or context.is_gap or (log is None and not has_prior)
    if context.censored is not None and may_log and values.min() == 0 and values.any():
        positive = values[values > 0]
        stand_ins = np.where(context.censored, np.median(positive), positive.min())
        values = np.where(values > 0, values, stand_ins)
    if log and values.min() <= 0:
        raise DataError(
            f"log=True needs a positive response, but {name!r} is {values.min():g} in row "
            f"{values.argmin()}"
        )
    if log is None:
        log = not has_prior and _is_better_logged(values, context)
    is_log = log or context.is_gap
    centre, scale = centre_and_scale(without_wild(np.log(values) if is_log else values))
    if not scale:
        raise DataError(f"the response {name!r} is constant, so there is nothing to fit")
    span = float(values.min()), float(values.max())
    response = Measured(name, centre, scale, is_log, span, is_time=context.censored is not None)
    return response if has_prior else _with_intervals(response, values, context)


def _is_better_logged(values: Floats, context: Context) -> bool:
    if values.min() <= 0 or context.is_gap:
        return False
    if context.censored is not None:
        return True
    low, high = np.quantile(values, [0.05, 0.95])
    if context.is_published or high < 4 * low or len(np.unique(values)) <= _FEW_VALUES:
        return False
    raw, logged = context.residuals(values / high), context.residuals(np.log(values))
    if not (raw.std() and logged.std()):
        return False
    gain = np.log(raw.std() / logged.std()) - np.log(values / high).mean()
    raw, logged = raw / raw.std(), logged / logged.std()
    # Two groups of unequal size are skewed too, but logarithms leave them in two humps.
    is_mended = abs(np.mean(logged**3)) < 0.5 * np.mean(raw**3) and np.mean(logged**4) > 2.2
    return bool(is_mended and gain > max(0.05, 5 / len(values)))


def _with_intervals(response: Measured, values: Floats, context: Context) -> Measured:
    seen = values if context.censored is None else values[~context.censored]
    points, counts = np.unique(seen, return_counts=True)
    if len(points) < 2 or counts.max() < 3:
        return response
    low, high = float(points[0]), float(points[-1])
    is_few = len(points) <= _FEW_VALUES and len(seen) >= 3 * len(points)
    step = _step(np.union1d(points, response.span[:1]))
    if step is None and is_few and context.censored is None:
        return dataclasses.replace(response, points=tuple(points.tolist()), floor=low, ceiling=high)
    if step is not None:
        # A tight cluster on one value outbids the truth once the value has enough rows.
        noise = context.residuals(response.standardise(values)).std()
        widths = step / response.stretch(points) / max(noise, 1e-12)
        matters = (counts > 1) & ((widths > 1 / 3) | (counts * widths**2 > 4))
        step = step if counts[matters].sum() >= 0.05 * len(seen) else None
    floor = low if low == response.span[0] and _is_end(counts, is_few) else None
    ceiling = high if high == response.span[1] and _is_end(counts[::-1], is_few) else None
    if step and floor is None and (response.is_log or low == 0):
        floor = response.span[0] - step * max(np.ceil(response.span[0] / step - 1 - 1e-6), 0)
    if context.is_gap:
        floor = ceiling = None
    return dataclasses.replace(response, step=step, floor=floor, ceiling=ceiling)


def _is_end(counts: Integers, is_few: bool) -> bool:
    """Whether the first value ends a score, or has more rows piled on it than a tail would."""
    if counts[0] < max(5, 0.01 * counts.sum()):
        return False
    return is_few or bool(counts[0] >= 2 * counts[1:4].mean() + 3)


def _step(points: Floats) -> float | None:
    """The spacing of a grid that holds all these values, if any does."""
    least = float(np.diff(points).min())
    for parts in (1, 2, 3, 4, 5):
        step = float(f"{least / parts:.7g}")
        steps = (points - points[0]) / step
        if steps[-1] < 1e7 and np.abs(steps - steps.round()).max() < 0.02:
            return step if parts == 1 or len(points) > _FEW_VALUES else None
    return None
