"""Whether the 90% intervals of default gap-time fits cover the truth, over repeated simulations."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import partita
import polars as pl
import workloads
from measure import Row, Timing, isolated, timed
from partita import datasets

SUBJECTS, REPEATS = 300, 40


def donors() -> Iterator[Row]:
    """Each row's limits are 90% give or take two standard errors, and at least 2 points."""
    covered, timing = isolated(_simulate)
    for name, flags in covered.items():
        slack = round(max(2, 200 * np.sqrt(0.9 * 0.1 / len(flags))))
        work, share = f"Donors, {REPEATS} data sets: {name}", 100 * np.mean(flags)
        yield Row(
            work,
            SUBJECTS,
            timing,
            result=share,
            unit="% covered",
            least=90 - slack,
            most=90 + slack,
        )


def _simulate() -> tuple[dict[str, np.ndarray], Timing]:
    runs, timing = timed(
        lambda: [_covered(workloads.SEED + 2 * repeat) for repeat in range(REPEATS)]
    )
    return {name: np.concatenate([run[name] for run in runs]) for name in runs[0]}, timing


def _covered(seed: int) -> dict[str, pl.Series]:
    data = datasets.blood_donors(SUBJECTS, seed)
    fit = partita.GapTimes(**workloads.DONORS).fit(
        data, draws=200, burn_in=400, chains=2, seed=seed, progress=False
    )
    waiting = data.filter("censored").head(100)
    newcomers = datasets.blood_donors(100, seed + 1).unique("id", keep="first", maintain_order=True)
    pairs = {
        "coefficients": (pl.Series(datasets.DONOR_COEFFICIENTS.values()), fit.coefficients()),
        "known donors' gaps": (waiting["full_gap"], fit.next_gap(waiting["id"])),
        "new donors' gaps": (newcomers["full_gap"], fit.predict(newcomers)),
    }
    return {
        name: truth.is_between(band["lower"], band["upper"])
        for name, (truth, band) in pairs.items()
    }
