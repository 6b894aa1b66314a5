"""Our samplers beside BNPmix, ppmSuite and the 2018 paper's authors' C++, where R has them.

The authors' code is looked for as an R package named PPMxMixt that exports their functions.
"""

from __future__ import annotations

import math
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import partita
import workloads
from measure import Row, Timing, faster, iteration

_NOT_INSTALLED = 3
_ITERATIONS = {200: 20_000, 2_000: 4_000, 20_000: 500}
# Its marginal sampler takes far longer per iteration than the other two.
_BNPMIX_SHARE = {"SLI": 1, "ICS": 1, "MAR": 0.125}


def peer(sampler: str, n: int, iterations: int) -> Timing | None:
    """The peer's time on the data and schedule of `measure.iteration`, or None if it is absent."""
    if not shutil.which("Rscript"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        data, out = Path(folder, "data.csv"), Path(folder, "out.txt")
        workloads.regressions(n)().write_csv(data)
        script = Path(__file__).with_suffix(".R")
        command = ["Rscript", script, sampler, data, str(iterations), str(iterations // 5), out]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        done = subprocess.run(command, env=one_thread, capture_output=True, text=True)
        if done.returncode == _NOT_INSTALLED:
            return None
        if done.returncode:
            raise RuntimeError(f"{sampler} failed:\n{done.stderr}")
        seconds, megabytes, *k = np.loadtxt(out)
    return Timing(seconds, megabytes=megabytes).per_iteration(iterations, np.array(k))


def bnpmix() -> Iterator[Row]:
    """The DPM and g_A beside BNPmix, which has no similarity to compute."""
    g_a = workloads.paper_model(partita.Compactness())
    for n, iterations in _ITERATIONS.items():
        shares = {m: share for m, share in _BNPMIX_SHARE.items() if iterations * share >= 500}
        runs = {f"BNPmix {m}": peer(m, n, int(iterations * share)) for m, share in shares.items()}
        runs = {name: run for name, run in runs.items() if run} or {"BNPmix": None}
        fastest = min(runs.items(), key=lambda run: run[1].seconds if run[1] else 0)
        best = max(runs.items(), key=lambda run: np.nan_to_num(run[1].ess_rate) if run[1] else 0)
        dpm = iteration(workloads.DPM, workloads.regressions(n), iterations)
        yield faster("DPM iteration", n, dpm, *fastest, least=3)
        yield _mixing("DPM effective draws", n, dpm, *best, least=4)
        yield faster(
            "g_A iteration",
            n,
            iteration(g_a, workloads.regressions(n), iterations),
            *fastest,
            least=2,
        )


def ppmsuite() -> Iterator[Row]:
    """The default PPMx beside ppmSuite's."""
    n = 2_000
    ours = iteration(workloads.DEFAULT, workloads.regressions(n), _ITERATIONS[n])
    theirs = peer("ppmSuite", n, 750)
    yield faster("Default PPMx iteration", n, ours, "ppmSuite", theirs, least=50)
    yield _mixing("Default PPMx effective draws", n, ours, "ppmSuite", theirs, least=100)


def authors() -> Iterator[Row]:
    """The authors' form of g_A, whose lambda = 0.5 on their scale is these settings on ours."""
    n = 2_000
    similarity = partita.Compactness(
        lam=0.25, distance="mahalanobis", squared=True, binary_weight=0.5
    )
    ours = iteration(workloads.paper_model(similarity), workloads.regressions(n), _ITERATIONS[n])
    theirs = peer("authors", n, 10)
    yield faster(
        "g_A, squared Mahalanobis, iteration", n, ours, "The authors' C++", theirs, least=2000
    )


def _mixing(
    work: str, n: int, ours: Timing, against: str, theirs: Timing | None, least: float
) -> Row:
    ratio = ours.ess_rate / theirs.ess_rate if theirs else math.nan
    return Row(work, n, ours, against, theirs, ratio, "× the ESS/s", least=least)
