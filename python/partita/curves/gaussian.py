"""The default for a measured response: a season, outliers and ties, and then the scales."""

import math
from dataclasses import dataclass, replace

import numpy as np

from partita.curves import grids, noise, polynomials, search, seasons
from partita.curves.problem import Adjusted, Problem, Settings, partition_prior
from partita.curves.search import Range, Scales
from partita.curves.season import FittedSeason, fit_season
from partita.curves.series import CurveSpec, Series
from partita.parts.priors import NormalInverseGamma

_DEGREES = (0, 1, 2, 3, 5, 7)
_SPREADS = (0.5, 1.0, 2.0)
"""Multiples of the best scale of a run's shape, which each run of a short series averages over."""
_SHORT = 300
"""Longer series hang less on the prior, so they get one multiple and a coarser search."""
_CORRELATION_COST = 2.0
"""The log evidence that correlated noise must gain over independent noise."""

# These were chosen on benches/curves_changes.py with seed 0.
_HEAVY_BLUR = 0.5
"""Of the noise's variance, if its tails are heavy."""
_STEP_BLUR, _RANGE_BLUR = 2.0, 0.001
"""Of the variance of a step and of the whole series, for noise that wanders like a random walk."""
_WANDERING_DEGREES = (0, 1)
"""Higher degrees would vie with such noise, round off a change of slope, and forecast wildly."""
_SETTLED = 30
"""A series this many times as long as its noise's memory shows that the noise is stationary."""


def resolve(series: Series, model: CurveSpec, threads: int | None) -> tuple[Problem, list[str]]:
    """The problem of highest evidence, and sentences on it."""
    y = series.y[series.order]
    zero = -series.units.y_centre / series.units.y_scale
    candidates = seasons.candidates(series, y, model.season, zero if y.min() > zero else None)
    searches = [_Search.begin(series, model, season, threads) for season in candidates]
    best = max((each.climbed(1.0) for each in searches), key=lambda each: each.merit)
    best = best.with_season_refitted()
    for stride in (0.5, 0.25) if series.size <= _SHORT else (0.5,):
        best = best.climbed(stride)
    coarse = best.coarsened()
    if coarse.rows.blur is None:
        problem, sharp = Problem(coarse.rows, coarse.final_settings()), coarse
    else:
        sharp = replace(best, degrees=coarse.degrees).sharpened(coarse.estimate())
        problem = Problem(coarse.rows, coarse.final_settings(), sharp.final_settings())
    return problem, _sentences(problem, sharp)


@dataclass(frozen=True)
class _Search:
    """Adjusted rows, and the best scales found for them so far."""

    model: CurveSpec
    threads: int | None
    rows: Adjusted
    season: FittedSeason | None
    degrees: tuple[int, ...]
    level: float
    """The spread of the runs' levels."""
    ranges: dict[str, Range]
    scales: Scales
    merit: float = -math.inf
    drift: dict[str, float] | None = None
    growth: float = 0.0
    """The power of the level that the noise follows, beside a season that multiplies the level."""

    @classmethod
    def begin(
        cls, series: Series, model: CurveSpec, season: FittedSeason | None, threads: int | None
    ) -> _Search:
        rows, count = _adjusted(series, season), len(series.y)
        least = math.sqrt(rows.rounding)
        blur = 0.0 if rows.blur is None else rows.blur.mean()
        deviation = math.sqrt(noise.deviation(series.ordered_x, rows.y) ** 2 + blur)
        level = max(noise.spread(rows.y), deviation) or 1.0
        # A large `a` says that all runs share one noise level; it may not outweigh the rows.
        most_a, given = min(max(count / 4, 2), 128), _given(model)
        ranges = {
            "memory": Range(1, 1, max(series.size / 2, 1), 2, cost=0.0),  # 1 / (1 - correlation)
            "noise": Range(max(deviation, least), least, 4 * max(level, 1), 1.4),
            "a": Range(min(8, most_a), 2, most_a, 4),
            "shape": Range(0.5, 1e-3, 30, 2),
            "decay": Range(0.8, 0.1, 1.3, 1.5),
            "alpha": search.ALPHA,
            "tilt": Range(1, 1 / 16, 16, 2),
        }
        fixed = {"noise": given.b, "a": given.a, "alpha": model.alpha, "tilt": model.degree}
        ranges = {name: each for name, each in ranges.items() if fixed.get(name) is None}
        degrees = _DEGREES if model.degree is None else (model.degree,)
        return cls(model, threads, rows, season, degrees, level, ranges, search.starts(ranges))

    @property
    def correlation(self) -> float:
        return _correlation(self.scales)

    def settings(self, scales: Scales, spreads: tuple[float, ...] = (1.0,)) -> Settings:
        series, given, phi = self.rows.series, _given(self.model), _correlation(scales)
        a = given.a or scales["a"]
        if given.b:
            b = given.b / series.units.y_scale**2
        else:  # "noise" is what `noise.deviation` sees, so the correlation can move without it.
            b = a * scales["noise"] ** 2 * 3 / ((1 - phi) * (3 - phi))
        weights = {each: scales.get("tilt", 1.0) ** each for each in self.degrees}
        shape = scales["shape"] * scales["decay"] ** np.arange(max(self.degrees))
        unit = self.level / math.sqrt(b / a)
        deviations = [np.concatenate([[1.0], spread * shape]) * unit for spread in spreads]
        segment = {
            "family": "gaussian",
            "coefficients": polynomials.centred_prior(series, deviations, weights),
            "noise": {"a": a, "b": b},
        }
        if phi:
            segment["correlation"] = {
                "length": -series.spacing / math.log(phi),
                "least_gap": _least_gap(series),
                "bridged_gap": 1.5 * series.spacing if series.is_regular else series.wide_gap,
            }
        partition = partition_prior(series, self.model.alpha or scales["alpha"])
        return {"partition": partition, "segment": segment}

    def final_settings(self) -> Settings:
        rows, count = self.rows, len(self.rows.y)
        is_averaged = rows.series.size <= _SHORT and self.degrees != (0,)
        settings = self.settings(self.scales, _SPREADS if is_averaged else (1.0,))
        df = 0.0 if self.season is None else self.season.df
        departures = rows.seasonless[rows.outliers] - rows.replacements
        growth = rows.season and {"zero": rows.season.zero, "power": self.growth}
        settings["segment"]["allowance"] = {
            "leverage": df / (count - df),
            "outliers": noise.law_of_outliers(departures, count),
            "growth": growth if self.growth else None,
            "drift": self.drift,
        }
        return settings

    def problem(self) -> Problem:
        return Problem(self.rows, self.settings(self.scales))

    def climbed(self, stride: float, cuts: list[int] | None = None) -> _Search:
        """After a round of steps, on a grid that suits the scales so far unless one is given."""
        grid = cuts or grids.rough(self.problem(), self.threads).cuts()

        def ln_evidence(scales: Scales) -> float:
            core = Problem(self.rows, self.settings(scales)).core
            cost = _CORRELATION_COST if _correlation(scales) else 0.0
            return core.ln_evidence(grid, self.threads) - cost

        scales, merit = search.climb(ln_evidence, self.scales, self.ranges, stride)
        merit += self.rows.ln_jacobians().sum() - (self.season.ln_cost if self.season else 0.0)
        return replace(self, scales=scales, merit=merit)

    def estimate(self) -> list[int]:
        """The ends of the estimated runs."""
        return grids.rough(self.problem(), self.threads).least_loss("vi")

    def with_season_refitted(self) -> _Search:
        """With any season fitted to what the runs leave, under the noise that they found."""
        if self.season is None:
            return self
        rows, series, old = self.rows, self.rows.series, self.season.season
        x, trend = series.ordered_x, seasons.trend(self.problem(), self.estimate(), self.threads)
        gaps = np.maximum(np.diff(x), _least_gap(series)) / series.spacing
        correlation = self.correlation**gaps * (np.diff(x) > 0)
        multiplier, growth = np.ones(len(x)), 0.0
        if old.zero is not None:
            multiplier, errors = trend - old.zero, rows.y - trend
            growth = noise.growth(errors[1:] - correlation * errors[:-1], multiplier[1:])
        shift, gain = rows.effect(x)
        residuals, count = shift + gain * rows.y - trend, self.season.harmonics
        season = fit_season(x, residuals, multiplier, correlation, old.period, count, old.zero)
        return replace(self, season=season, rows=_adjusted(series, season), growth=growth)

    def coarsened(self) -> _Search:
        """With the rows blurred if the noise wanders.

        Real wandering noise is never exactly AR(1), and runs would take up whatever it has besides.
        So a change must stand out from the series' ordinary steps, and be visible on its scale.
        """
        if not self.correlation:
            return self
        rows, steps, memory = self.rows, np.diff(self.rows.y), self.scales["memory"]
        step = noise.spread(steps - np.median(steps)) ** 2 / 2
        blur = self.correlation**2 * (_STEP_BLUR * step + _RANGE_BLUR * self.level**2)
        rows = replace(
            rows, blur=blur + (np.zeros(len(rows.y)) if rows.blur is None else rows.blur)
        )
        ranges = dict(self.ranges)
        # The blur is independent, so it shortens the memory. Stationary noise must keep its
        # long-run variance, or its slow swings would pass for changes.
        is_stationary = rows.series.size >= _SETTLED * memory
        least = max(memory / 1.3, 1) if is_stationary else math.sqrt(memory)
        ranges["memory"] = ranges["memory"]._replace(start=memory, least=least)
        if "noise" in ranges:
            start = math.sqrt(self.scales["noise"] ** 2 + blur)
            ranges["noise"] = ranges["noise"]._replace(start=start)
        degrees = self.degrees
        if self.model.degree is None and self.correlation >= 0.5:
            degrees = _WANDERING_DEGREES
        coarse = replace(
            self, rows=rows, degrees=degrees, ranges=ranges, scales=search.starts(ranges)
        )
        return coarse.climbed(1.0).climbed(0.5)

    def sharpened(self, ends: list[int]) -> _Search:
        """With the scales that suit these runs of the rows as they are."""
        ranges = {n: r._replace(cost=0.0) if n == "noise" else r for n, r in self.ranges.items()}
        sharp = replace(self, rows=replace(self.rows, blur=None), ranges=ranges)
        sharp = sharp.climbed(1.0, [0, *ends]).climbed(0.5, [0, *ends])
        if not sharp.correlation:
            return sharp
        errors = sharp.rows.y - seasons.trend(sharp.problem(), ends, self.threads)
        return replace(
            sharp, drift=noise.drift(self.rows.series.ordered_x, errors, sharp.correlation)
        )


def _given(model: CurveSpec) -> NormalInverseGamma:
    prior = model.likelihood and model.likelihood.prior
    return prior if isinstance(prior, NormalInverseGamma) else NormalInverseGamma()


def _correlation(scales: Scales) -> float:
    """Between values a typical spacing apart."""
    return 1 - 1 / scales["memory"] if scales["memory"] > 1.001 else 0.0


def _least_gap(series: Series) -> float:
    """Values closer than this are no more alike for it."""
    return max(series.median_gap / 3, 1e-6 * series.spacing)


def _adjusted(series: Series, season: FittedSeason | None) -> Adjusted:
    rounding = 1e-15 * max(len(series.y), 1000)
    rows = Adjusted(series, None if season is None else season.season, rounding=rounding)
    x, y = series.ordered_x, rows.seasonless
    blur = noise.blur_of_ties(series.y[series.order], noise.deviation(x, y))
    least_noise = max(math.sqrt(2 * blur.mean()), 100 * math.sqrt(rounding))
    outliers, replacements, is_heavy = noise.outliers(x, y, least_noise)
    rows = replace(rows, outliers=outliers, replacements=replacements)
    if is_heavy:  # What is left of the tails would still pass for changes in the noise.
        blur += _HEAVY_BLUR * noise.deviation(x, rows.y) ** 2
    return replace(rows, blur=blur) if blur.any() else rows


def _sentences(problem: Problem, sharp: _Search) -> list[str]:
    rows, prior = problem.rows, problem.segment["noise"]
    y_scale = rows.series.units.y_scale
    sentences = [
        f"{polynomials.description(sharp.degrees)} Its scales were chosen by the evidence: the "
        f"noise's deviation is about {math.sqrt(prior['b'] / prior['a']) * y_scale:.3g} "
        f"(a = {prior['a']:.3g}), and alpha = {problem.settings['partition']['alpha']:.3g}."
    ]
    if sharp.correlation:
        sentences.append(
            f"The noise is autocorrelated: {sharp.correlation:.3g} between neighbours."
        )
    if len(rows.outliers):
        named = np.sort(rows.series.order[rows.outliers])
        listed = ", ".join(map(str, named[:5])) + (", …" if len(named) > 5 else "")
        sentences.append(
            f"Outliers count as noise and do not move the runs: {len(named):,} of the rows "
            f"({listed}; counting from 0)."
        )
    if rows.blur is not None:
        sentences.append(
            "The noise has ties, heavy tails or autocorrelation, so runs were compared at "
            f"a resolution of {math.sqrt(rows.blur.mean()) * y_scale:.3g}."
        )
    return [*seasons.sentences(rows), *sentences]
