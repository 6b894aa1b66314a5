"""Timing one call in a fresh process, and the table of results."""

import contextlib
import math
import multiprocessing
import os
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import partita
from arviz_stats.base import array_stats

RUNS = 3
"""A sampler is timed from this many seeds, and the medians are reported."""


@dataclass(frozen=True)
class Timing:
    """One measurement. `seconds` is CPU time, per iteration for a sampler."""

    seconds: float
    wall: float = math.nan
    megabytes: float = math.nan
    """The peak resident memory that the call added."""
    clusters: float = math.nan
    ess_rate: float = math.nan
    """Effective draws of k per CPU second, burn-in included."""

    def per_iteration(self, iterations: int, k: np.ndarray) -> Timing:
        """This whole run's time divided among its iterations. `k` is (chains, draws)."""
        k = np.atleast_2d(k).astype(float)
        ess = float(array_stats.ess(k)) if k.shape[1] >= 100 and k.std() else math.nan
        return replace(
            self, seconds=self.seconds / iterations, clusters=k.mean(), ess_rate=ess / self.seconds
        )


@dataclass(frozen=True)
class Row:
    """Our timing, perhaps beside another, with a result that should reach a target."""

    work: str
    n: int | None
    ours: Timing
    against: str = ""
    theirs: Timing | None = None
    result: float = math.nan
    unit: str = "× as fast"
    least: float | None = None
    most: float | None = None

    def verdict(self) -> str:
        if self.least is None and self.most is None:
            return ""
        limits = [("≥", self.least), ("≤", self.most)]
        target = ", ".join(f"{sign} {limit:g}" for sign, limit in limits if limit is not None)
        if math.isnan(self.result):
            return f"{target} not measured"
        met = (self.least or 0) <= self.result <= (self.most or math.inf)
        return f"{target} {'met' if met else 'MISSED'}"

    def cells(self) -> list[str]:
        result = "" if math.isnan(self.result) else f"{_figure(self.result)}{self.unit}"
        n = "" if self.n is None else f"{self.n:,}"
        theirs = _timing_cells(self.theirs or Timing(math.nan))
        return [
            self.work,
            n,
            *_timing_cells(self.ours),
            self.against,
            *theirs,
            result,
            self.verdict(),
        ]


HEADER = [
    "Work",
    "n",
    "Time",
    "k",
    "ESS/s",
    "MB",
    "Against",
    "Time",
    "k",
    "ESS/s",
    "MB",
    "Result",
    "Target",
]
_WIDTHS = [44, 9, 8, 5, 7, 5, 22, 8, 5, 7, 5, 24, 14]
RULE = ["-" * width for width in _WIDTHS]


def line(cells: list[str]) -> str:
    """One line of a Markdown table."""
    return "| " + " | ".join(map(str.ljust, cells, _WIDTHS, strict=False)) + " |"


def faster(
    work: str, n: int, ours: Timing, against: str, theirs: Timing | None, least: float
) -> Row:
    """A row for time per iteration. `theirs` is None if the peer is not installed."""
    ratio = theirs.seconds / ours.seconds if theirs else math.nan
    return Row(work, n, ours, against, theirs, ratio, least=least)


def timed(call: Callable[[], Any]) -> tuple[Any, Timing]:
    """The call's result and its cost. Memory is measured on Linux only."""
    with contextlib.suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")  # Resets this process's peak.
    before, wall, cpu = _kilobytes("VmRSS"), time.perf_counter(), time.process_time()
    result = call()
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    return result, Timing(cpu, wall, (_kilobytes("VmHWM") - before) * 1024 / 1e6)


def isolated(function: Callable, *arguments: object, **options: object):
    """Runs `function` in a new process, so that earlier work leaves no trace in its memory."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Its idle threads spin, which counts as CPU time.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["partita", "arviz_stats.base"])
    with ProcessPoolExecutor(1, context, initializer=_warm_up) as pool:
        return pool.submit(function, *arguments, **options).result()


def iteration(model, make_data: Callable, iterations: int, runs: int = RUNS) -> Timing:
    """One chain on one thread through `fit`, with its start and a fifth spent on burn-in."""
    seeds = range(1, runs + 1)
    return median([isolated(_iteration, model, make_data, iterations, seed) for seed in seeds])


def median(timings: list[Timing]) -> Timing:
    """Of each figure on its own. One that a run lacks is left out."""
    columns = zip(*map(astuple, timings), strict=True)
    return Timing(*(np.nan if np.isnan(each).all() else np.nanmedian(each) for each in columns))


def _iteration(model, make_data: Callable, iterations: int, seed: int) -> Timing:
    data, burn_in = make_data(), iterations // 5
    schedule = {"draws": iterations - burn_in, "burn_in": burn_in, "chains": 1, "seed": seed}
    fit, timing = timed(lambda: model.fit(data, **schedule, threads=1, progress=False))
    return timing.per_iteration(iterations, fit.traces()["k"])


def _warm_up() -> None:
    data = partita.datasets.three_regressions(20)
    partita.DPM(response="y", predictors=["x1"]).fit(data, draws=3, burn_in=0, progress=False)


def _kilobytes(field: str) -> float:
    status = Path("/proc/self/status")
    return (
        int(re.search(rf"{field}:\s*(\d+)", status.read_text())[1]) if status.exists() else math.nan
    )


def _figure(value: float) -> str:
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if value >= 100 or value == round(value) else f"{value:.3g}"


def _timing_cells(timing: Timing) -> list[str]:
    seconds = timing.seconds
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    duration = "" if math.isnan(seconds) else f"{_figure(seconds * scale)} {unit}"
    rounded = np.round(timing.clusters, 1), timing.ess_rate, np.round(timing.megabytes)
    return [duration, *map(_figure, rounded)]
