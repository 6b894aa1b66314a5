"""A series with every default resolved: all that the core needs."""

import dataclasses
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from partita import _core
from partita.arrays import Floats, Integers
from partita.curves.season import Season
from partita.curves.series import Series

type Settings = dict[str, Any]
"""A prior in standard units, with the fields of the core's `curves::model::Settings`."""


class NewRows(NamedTuple):
    """Each row's expected response, in the data's units, is `shift` + `scale` times the curve."""

    x: Floats
    shift: Floats
    scale: Floats


@dataclass(frozen=True, eq=False)
class Adjusted:
    """The rows as the runs see them, in order of x, after the parts that are fitted first."""

    series: Series
    season: Season | None = None
    are_counts: bool = False
    """If so the season multiplies the exposure, and leaves the response alone."""
    outliers: Integers = field(default_factory=lambda: np.empty(0, np.int64))
    replacements: Floats = field(default_factory=lambda: np.empty(0))
    rounding: float = 0.0
    """A variance added to each response, without which a noiseless curve would fit its rounding."""
    blur: Floats | None = None
    """For each row, the variance of the interval that it stands for when runs are compared."""

    def effect(self, x: Floats) -> tuple[Floats, Floats]:
        """The season's shift and gain."""
        if self.season is None:
            return np.zeros(len(x)), np.ones(len(x))
        return self.season.effect(self.season.profile(x))

    @cached_property
    def _effect(self) -> tuple[Floats, Floats]:
        return self.effect(self.series.ordered_x)

    @cached_property
    def seasonless(self) -> Floats:
        """The responses, outliers and all."""
        y, (shift, gain) = self.series.y[self.series.order], self._effect
        return y if self.are_counts else (y - shift) / gain

    @cached_property
    def y(self) -> Floats:
        y = self.seasonless.copy()
        y[self.outliers] = self.replacements
        return y

    @cached_property
    def exposure(self) -> Floats:
        return self.series.exposure[self.series.order] * self._effect[1]

    def ln_jacobians(self) -> Floats:
        """What takes each row's log density to the data's units."""
        if self.are_counts:
            return np.zeros(len(self.y))
        return -np.log(self.series.units.y_scale * self._effect[1])

    @cached_property
    def core(self) -> _core.CurveData:
        series, ones = self.series, np.ones(len(self.y))
        return _core.CurveData(
            x=series.x.copy(),  # Dask can hand a worker misaligned arrays, and a copy is aligned.
            count=series.totals(ones),
            sum=series.totals(self.y),
            squares=series.totals(self.y**2 + self.rounding),
            blur=series.totals(0 * ones if self.blur is None else self.blur),
            exposure=series.totals(self.exposure),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Adjusted, tuple(getattr(self, each.name) for each in dataclasses.fields(self))


@dataclass(frozen=True, eq=False)
class Problem:
    """It pickles, so that chains can run in other processes."""

    rows: Adjusted
    settings: Settings
    """What weighs the partitions."""
    sharp_settings: Settings | None = None
    """If the rows are blurred, what then gives each run's law from the rows as they are."""

    @property
    def series(self) -> Series:
        return self.rows.series

    @property
    def segment(self) -> dict[str, Any]:
        """The settings that give each run's law."""
        segment: dict[str, Any] = (self.sharp_settings or self.settings)["segment"]
        return segment

    @property
    def is_centred(self) -> bool:
        """Whether the prior is the default's, which follows each run and the spacing of x."""
        return self.settings["partition"]["spacing"] is not None

    @property
    def has_recursion(self) -> bool:
        return self.series.levels is None

    @cached_property
    def core(self) -> _core.CurveModel:
        return _core.CurveModel(self.rows.core, json.dumps(self.settings))

    @cached_property
    def laws(self) -> _core.CurveModel:
        if self.sharp_settings is None:
            return self.core
        rows = dataclasses.replace(self.rows, blur=None)
        return _core.CurveModel(rows.core, json.dumps(self.sharp_settings))

    def new_rows(self, x: Floats, exposure: Floats) -> NewRows:
        units, (shift, gain) = self.series.units, self.rows.effect(x)
        return NewRows(x, units.y_centre + units.y_scale * shift, units.y_scale * gain * exposure)

    def __reduce__(self) -> tuple[Any, ...]:
        return Problem, (self.rows, self.settings, self.sharp_settings)


def partition_prior(series: Series, alpha: float, *, by_rank: bool = False) -> dict[str, Any]:
    """The published prior sees only the ranks of x. The default's sees its spacing too."""
    if by_rank:
        return {"alpha": alpha, "spacing": None, "wide_gap": None}
    return {"alpha": alpha, "spacing": series.spacing, "wide_gap": series.wide_gap}
