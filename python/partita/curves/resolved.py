"""A model with its data and its resolved defaults, and their saved form."""

import dataclasses
import json
from typing import Any, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from partita.checks import number
from partita.curves.draws import Draws
from partita.curves.problem import Adjusted, Problem
from partita.curves.season import Season
from partita.curves.series import CurveSpec, Series, Units
from partita.errors import ModelError
from partita.parts.likelihoods import Counts, Probit
from partita.parts.spec import Spec
from partita.results.posterior import Saved
from partita.running.schedule import Schedule

_LARGEST = 1e100
"""No saved number in standard units comes near this."""


@dataclasses.dataclass(frozen=True, eq=False)
class Resolved:
    """Everything but the inference."""

    model: Spec
    data: pl.DataFrame
    problem: Problem
    choices: list[str]
    """Sentences on the defaults that were chosen."""

    @property
    def spec(self) -> CurveSpec:
        return cast(CurveSpec, self.model)

    def to_saved(self) -> Saved:
        problem, rows = self.problem, self.problem.rows
        values = {
            "units": dataclasses.asdict(problem.series.units),
            "settings": problem.settings,
            "sharp_settings": problem.sharp_settings,
            "season": rows.season and dataclasses.asdict(rows.season),
            "rounding": rows.rounding,
            "choices": self.choices,
        }
        blur = np.empty(0) if rows.blur is None else rows.blur
        arrays = {"outliers": rows.outliers, "replacements": rows.replacements, "blur": blur}
        return Saved(values, dict(arrays))

    @classmethod
    def from_saved(cls, model: Spec, data: pl.DataFrame, saved: Saved) -> Resolved:
        """Raises a `ValueError` if the parts do not fit together."""
        values, spec, units = saved.values, cast(CurveSpec, model), saved.values["units"]
        units = Units(
            number("x_scale", units["x_scale"], above=0),
            number("y_centre", units["y_centre"]),
            number("y_scale", units["y_scale"], above=0),
        )
        series = Series.read(data, spec, units)
        outliers = saved_array(saved, "outliers", np.int64, 1)
        replacements, blur = (
            saved_array(saved, n, np.float64, 1) for n in ("replacements", "blur")
        )
        is_sized = len(outliers) == len(replacements) and len(blur) in (0, data.height)
        if not is_sized or ((outliers < 0) | (outliers >= data.height)).any():
            raise ModelError("the outliers or the ties do not fit the data")
        rows = Adjusted(
            series,
            values["season"] and _season(**values["season"]),
            isinstance(spec.likelihood, Counts),
            outliers,
            replacements,
            number("rounding", values["rounding"], least=0, below=1),
            blur if len(blur) else None,
        )
        problem = Problem(rows, values["settings"], values["sharp_settings"])
        family = "counts" if rows.are_counts else "gaussian"
        family = "probit" if isinstance(spec.likelihood, Probit) else family
        if {problem.settings["segment"]["family"], problem.segment["family"]} != {family}:
            raise ModelError("the prior is not one for the model's likelihood")
        _require_moderate([problem.settings, problem.sharp_settings])
        _ = problem.core, problem.laws  # The core checks the rest of the settings.
        return cls(model, data, problem, [str(sentence) for sentence in values["choices"]])


def _season(period: Any, origin: Any, coefficients: Any, errors: Any, zero: Any) -> Season:
    if len(coefficients) != len(errors) or len(errors) % 2 or not errors:
        raise ModelError("the season's harmonics are incomplete")
    _require_moderate([period, origin, coefficients, errors, zero])
    return Season(
        number("period", period, above=1 / _LARGEST),
        number("origin", origin),
        tuple(number("coefficient", value) for value in coefficients),
        tuple(number("error", value, least=0) for value in errors),
        None if zero is None else number("zero", zero),
    )


def _require_moderate(value: Any) -> None:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            _require_moderate(item)
    elif isinstance(value, int | float) and not abs(value) < _LARGEST**2:
        raise ModelError(f"a saved setting is {value}")


def saved_array(saved: Saved, name: str, dtype: type, dimensions: int) -> NDArray[Any]:
    """A saved array, which must have this type and number of dimensions, and be finite."""
    array: NDArray[Any] = saved.arrays[name]
    if array.dtype != dtype or array.ndim != dimensions or not (np.abs(array) < _LARGEST).all():
        raise ModelError(f"array {name!r} has the wrong type, shape or values")
    return array


def saved_draws(saved: Saved, schedule: Schedule, problem: Problem) -> Draws:
    """The draws, which must be partitions of the data and as many as the schedule says."""
    k, ends = (saved_array(saved, name, np.uint32, 1) for name in ("k", "ends"))
    draws = Draws(k, ends, saved_array(saved, "coefficients", np.float64, 2))
    if len(k) != schedule.chains * schedule.draws or len(draws.coefficients) != len(ends):
        raise ModelError("the number of draws is not that of the schedule")
    problem.core.check(draws)
    return draws


def migrated(saved: Saved, format: int) -> Saved:
    """Format 1 had no season, outliers, ties or correlation, and saw only the ranks of x."""
    if format > 1:
        return saved
    values, arrays = dict(saved.values), dict(saved.arrays)
    prior = values.pop("prior")
    segment = {"family": "probit", "coefficients": {n: prior[n] for n in ("margin", "families")}}
    if prior["noise"] is not None:
        segment |= {"family": "gaussian", "noise": prior["noise"]}
    # Its default's margin was three spacings.
    spacing = prior["margin"] and prior["margin"] / 3
    partition = {"alpha": prior["alpha"], "spacing": spacing, "wide_gap": None}
    values["settings"] = {"partition": partition, "segment": segment}
    values |= {"sharp_settings": None, "season": None}
    arrays |= {"outliers": np.empty(0, np.int64), "replacements": np.empty(0), "blur": np.empty(0)}
    runs = len(arrays["ends"])
    arrays["coefficients"] = arrays["coefficients"].reshape(
        runs, arrays["coefficients"].size // max(runs, 1)
    )
    if chains := values.pop("chains", None):
        states = [json.loads(state) for state in chains["states"]]
        values["moves"] = {"moves": chains["moves"], "proposals": chains["proposals"]}
        values["iterations"] = states[0]["iteration"]
        values["chains"] = [{**state, "stream": state["stream"]["s"]} for state in states]
    return Saved(values, arrays)
