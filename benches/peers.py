"""Our samplers beside BNPmix, ppmSuite and the 2018 paper's authors' C++, where R has them.

The authors' code is looked for as an R package named PPMxMixt that exports their functions.
"""

import math
from collections.abc import Iterator

import partita
import rscript
import workloads
from measure import RUNS, Row, Timing, faster, iteration, median

_ITERATIONS = {200: 20_000, 2_000: 4_000, 20_000: 500}
# Its marginal sampler takes far longer per iteration than the other two.
_BNPMIX_SHARE = {"SLI": 1, "ICS": 1, "MAR": 0.125}


def peer(sampler: str, n: int, iterations: int, runs: int = RUNS) -> Timing | None:
    """The peer's time on the data and schedule of `measure.iteration`, or None if it is absent."""
    data, timings = workloads.regressions(n)(), []
    for seed in range(1, runs + 1):
        if (out := rscript.run("peers.R", data.write_csv, sampler, iterations, seed)) is None:
            return None
        timings.append(Timing(out[0], megabytes=out[1]).per_iteration(iterations, out[2:]))
    return median(timings)


def bnpmix() -> Iterator[Row]:
    """The DPM and g_A beside BNPmix, which has no similarity to compute."""
    g_a = workloads.paper_model(partita.Compactness())
    for n, iterations in _ITERATIONS.items():
        shares = {m: share for m, share in _BNPMIX_SHARE.items() if iterations * share >= 500}
        runs = {f"BNPmix {m}": peer(m, n, int(iterations * share)) for m, share in shares.items()}
        runs = {name: run for name, run in runs.items() if run} or {"BNPmix": None}
        fastest = min(runs.items(), key=lambda run: run[1].seconds if run[1] else 0)
        dpm = iteration(workloads.DPM, workloads.regressions(n), iterations)
        yield faster("DPM iteration", n, dpm, *fastest, least=3)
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
    theirs = peer("ppmSuite", n, 750, runs=1)
    yield faster("Default PPMx iteration", n, ours, "ppmSuite", theirs, least=50)
    yield _mixing("Default PPMx effective draws", n, ours, "ppmSuite", theirs, least=100)


def authors() -> Iterator[Row]:
    """The authors' form of g_A, whose lambda = 0.5 on their scale is these settings on ours."""
    n = 2_000
    similarity = partita.Compactness(
        lam=0.25, distance="mahalanobis", squared=True, binary_weight=0.5
    )
    ours = iteration(workloads.paper_model(similarity), workloads.regressions(n), _ITERATIONS[n])
    theirs = peer("authors", n, 10, runs=1)
    yield faster(
        "g_A, squared Mahalanobis, iteration", n, ours, "The authors' C++", theirs, least=2000
    )


def _mixing(
    work: str, n: int, ours: Timing, against: str, theirs: Timing | None, least: float
) -> Row:
    ratio = ours.ess_rate / theirs.ess_rate if theirs else math.nan
    return Row(work, n, ours, against, theirs, ratio, "× the ESS/s", least=least)
