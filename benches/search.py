"""`fit.partition()` beside R's salso, with its defaults, on the same draws.

The draws are 1,000 from one chain on the three regressions: "clean" under the default PPMx, and
"noisy" under a DPM, which has no covariates to settle doubtful subjects.
"""

import math
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import partita
import rscript
import workloads
from measure import Row, Timing, faster, isolated, timed

MODELS = {"clean": workloads.DEFAULT, "noisy": workloads.DPM}
LOSSES = ("binder", "vi")


def salso() -> Iterator[Row]:
    """Time and loss beside salso's, and the memory of a large search with its draws."""
    for kind, n in [("clean", 2_000), ("noisy", 2_000), ("clean", 20_000)]:
        yield from isolated(_compared, kind, n)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "large.partita")
        isolated(_save, path, 100_000)
        for loss in LOSSES:
            timing, megabytes = isolated(_footprint, path, loss)
            yield Row(
                f"partition, {loss}", 100_000, timing, result=megabytes, unit=" MB", most=1000
            )


def _sampled(kind: str, n: int) -> partita.Fit:
    data = workloads.regressions(n)()
    return MODELS[kind].fit(data, draws=1000, burn_in=300, chains=1, seed=1, threads=1)


def _compared(kind: str, n: int) -> list[Row]:
    fit, rows = _sampled(kind, n), []
    for loss in LOSSES:
        estimate, ours = timed(lambda loss=loss: fit.partition(loss))
        ours, theirs, ratio = replace(ours, clusters=estimate.max() + 1), None, math.nan
        if (out := rscript.run("search.R", fit.labels.astype("=i4").tofile, n, loss)) is not None:
            other = np.unique(out[1:], return_inverse=True)[1]
            theirs = Timing(out[0], clusters=other.max() + 1)
            losses = [fit.posterior.distances(each, loss).mean() for each in (estimate, other)]
            ratio = 100 * losses[0] / losses[1]
        work = f"partition, {loss}, {kind} draws"
        rows.append(faster(work, n, ours, "salso", theirs, least=5))
        rows.append(Row(work, n, ours, "salso", theirs, ratio, "% of its loss", most=100.1))
    return rows


def _save(path: Path, n: int) -> None:
    _sampled("clean", n).save(path)


def _footprint(path: Path, loss: str) -> tuple[Timing, float]:
    fit = partita.load(path)
    fit.posterior.threads = 1
    timing = timed(lambda: fit.partition(loss))[1]
    return timing, fit.labels.nbytes / 1e6 + timing.megabytes
