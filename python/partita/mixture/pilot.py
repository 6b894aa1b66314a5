"""The defaults that take trial runs: chiefly, whether there is a trend."""

import numpy as np
import polars as pl

from partita.errors import DataError, ModelError
from partita.mixture.problem import Problem
from partita.mixture.specification import Specification
from partita.mixture.steering import CLEAR_ERRORS, sharpened, sharpest, with_fan, with_learnt_powers
from partita.mixture.trial import Trial

_SAMPLED_ROWS = 6000
_CLEAR_SHARE = 0.1
"""A trend is far better by four standard errors, and this share of its gain over one regression.
The median subject must gain half of that share."""
_LEAST_JUMP, _JUMP_PER_ERROR = 2.2, 1 / 3
"""Lines that follow a bend give 1.4 to 2.2, since their boundary is soft, and up to 3 where they
follow it badly."""
_NO_DOUBT, _MOST_DOUBT = 0.05, 0.15
"""What `Trial.doubt` is across a gap, and at most at a boundary."""


def with_defaults(spec: Specification, frame: pl.DataFrame, threads: int | None) -> Problem:
    """The problem with the trend, the noise and the powers that the response supports."""
    problem, has_trend = Problem.prepare(spec, frame), spec.trend
    if has_trend is None:
        # A trend costs most of a large fit, so a sample says whether to fit one.
        if (sample := _sample(problem, frame)) is None:
            return sharpened(_best(problem, threads)).problem
        has_trend = _best(sample, threads).problem.surface is not None
    trend = _with_trend(problem, threads) if has_trend else None
    return sharpened(with_learnt_powers(trend or _lines(problem, threads))).problem


def _sample(problem: Problem, frame: pl.DataFrame) -> Problem | None:
    if frame.height <= 2 * _SAMPLED_ROWS or not problem.spec.covariates:
        return None
    subject, rng = problem.spec.subject, np.random.default_rng(0)
    owners = frame[subject].rank("dense").to_numpy() if subject else np.arange(frame.height)
    is_taken = rng.random(owners.max() + 1)[owners] < _SAMPLED_ROWS / frame.height
    try:
        return Problem.prepare(problem.spec, frame.filter(is_taken))
    except DataError:  # The sample lacks something rare, such as any event.
        return None


def _with_trend(problem: Problem, threads: int | None) -> Trial | None:
    try:
        bent = problem.with_trend(threads)
    except ModelError:  # The table is past a trend's limits.
        if problem.spec.trend:
            raise
        return None
    return None if bent is None else with_fan(Trial(bent, threads))


def _lines(problem: Problem, threads: int | None) -> Trial:
    """A logarithm may only mimic the step between two groups, so it must not predict worse."""
    plain = Trial(problem, threads)
    if (with_logs := problem.with_logs()) is None:
        return plain
    logged = Trial(with_logs, threads)
    gain, error = logged.gain_over(plain)
    return logged if gain > -error else plain


def _best(problem: Problem, threads: int | None) -> Trial:
    clusters, trend = _lines(problem, threads), _with_trend(problem, threads)
    has_logs = clusters.problem is not problem
    if trend is None or not _is_trend_far_better(clusters, trend):
        clusters = with_learnt_powers(clusters)
        if trend is None or not _is_trend_better(clusters, trend):
            return clusters
        gain, error = trend.gain_over(clusters)
        if has_logs and gain < error:  # They have taken out the bend, and are easier to read.
            return clusters
    return with_learnt_powers(trend)


def _is_trend_far_better(clusters: Trial, trend: Trial) -> bool:
    gain, error = trend.gain_over(clusters)
    assert trend.problem.surface is not None
    clear = _CLEAR_SHARE * trend.problem.surface.trend.gain[0]
    # A short run that has missed a few of many groups loses on their subjects alone.
    is_widespread = np.median(trend.scores - clusters.scores) > clear / 2
    return bool(gain > max(4 * error, clear * len(trend.scores)) and is_widespread)


def _is_trend_better(clusters: Trial, trend: Trial) -> bool:
    """A surface can follow a jump, and a few lines can follow a bend, about as well as each other.

    So where the scores are close, the clusters stay only if they meet at a clear boundary, with a
    jump. The better the trend scores, the larger that jump must be.
    """
    gain, error = trend.gain_over(clusters)
    if gain < -CLEAR_ERRORS * error or _is_trend_far_better(clusters, trend):
        return gain > 0
    doubt = clusters.doubt()
    if not clusters.problem.spec.likelihood.has_noise and (sharp := sharpest(clusters)):
        # Levels hardly show a jump's size, but only a real boundary bears being made sharp.
        gain, error = trend.gain_over(sharp)
        return doubt > _NO_DOUBT and gain > (-2 if doubt > _MOST_DOUBT else 0.3) * error
    least_jump = _LEAST_JUMP + _JUMP_PER_ERROR * np.clip(gain / error, 0, 4)
    return bool(doubt > _MOST_DOUBT or clusters.jump() < least_jump)
