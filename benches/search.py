"""Times `fit.partition()` beside R's salso on the same draws, and measures its memory.

Both run on one thread, salso with its defaults, and times are CPU time. The draws are 1,000 from
one chain on the three regressions: "clean" under the default PPMx, and "noisy" under a DPM, which
has no covariates to settle doubtful subjects. salso takes minutes on noisy draws of 20,000
subjects, so those need --all.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import partita
import workloads
from measure import isolated, timed

DRAWS = 1000
MODELS = {"clean": workloads.DEFAULT, "noisy": workloads.DPM}
CASES = [("clean", 2_000), ("noisy", 2_000), ("clean", 20_000)]
LEAST_SPEEDUP, MOST_LOSS_RATIO, MOST_MEGABYTES = 5, 1.001, 1000
_NOT_INSTALLED = 3


def sampled(kind: str, n: int) -> partita.Fit:
    with warnings.catch_warnings(action="ignore", category=partita.ConvergenceWarning):
        data = workloads.regressions(n)()
        return MODELS[kind].fit(data, draws=DRAWS, burn_in=300, chains=1, seed=1, threads=1)


def salso(fit: partita.Fit, loss: str) -> tuple[float, np.ndarray] | None:
    """Its seconds and its estimate, or None if it is not installed."""
    if not shutil.which("Rscript"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        draws, out = Path(folder, "draws.bin"), Path(folder, "out.txt")
        fit.labels.astype("=i4").tofile(draws)
        n = str(fit.labels.shape[2])
        command = ["Rscript", Path(__file__).with_suffix(".R"), draws, n, loss, out]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        done = subprocess.run(command, env=one_thread, capture_output=True, text=True)
        if done.returncode == _NOT_INSTALLED:
            return None
        if done.returncode:
            raise RuntimeError(f"salso failed:\n{done.stderr}")
        seconds, *labels = np.loadtxt(out)
    return seconds, np.unique(labels, return_inverse=True)[1]


def compared(fit: partita.Fit, loss: str) -> str:
    """The cells of one row, from our time on."""
    ours, timing = timed(lambda: fit.partition(loss))
    cells = f"{timing.seconds:.3f} | {ours.max() + 1}"
    if (result := salso(fit, loss)) is None:
        return f"{cells} | not installed | | | | not measured"
    seconds, theirs = result
    our_loss, their_loss = (fit.posterior.distances(e, loss).mean() for e in (ours, theirs))
    speedup, ratio = seconds / timing.seconds, our_loss / their_loss if their_loss else 1 + our_loss
    verdict = "met" if speedup >= LEAST_SPEEDUP and ratio <= MOST_LOSS_RATIO else "MISSED"
    return (
        f"{cells} | {seconds:.2f} | {theirs.max() + 1} | {speedup:.0f}× | {ratio:.5f} | {verdict}"
    )


def footprint(path: Path, loss: str) -> str:
    """The cost of a search in a process that has done nothing but load the fit."""
    fit = partita.load(path)
    fit.posterior.threads = 1
    stored = fit.labels.nbytes / 1e6
    timing = timed(lambda: fit.partition(loss))[1]
    verdict = "met" if stored + timing.megabytes < MOST_MEGABYTES else "MISSED or not measured"
    return (
        f"{timing.seconds:.2f} s and {timing.megabytes:.0f} MB beyond the {stored:.0f} MB of "
        f"draws (under {MOST_MEGABYTES} MB in all: {verdict})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true", help="add noisy draws of 20,000 subjects")
    cases = CASES + [("noisy", 20_000)] * parser.parse_args().all
    print(
        "| Draws (mean k) | n | Loss | Seconds | k | salso | k | Speed | Loss ratio "
        f"| ≥ {LEAST_SPEEDUP}×, ≤ {MOST_LOSS_RATIO} |\n" + "|---" * 10 + "|"
    )
    for kind, n in cases:
        fit = sampled(kind, n)
        case = f"{kind} ({fit.traces()['k'].mean():.1f}) | {n:,}"
        for loss in ("binder", "vi"):
            print(f"| {case} | {loss} | {compared(fit, loss)} |", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "large.partita")
        sampled("clean", 100_000).save(path)
        print()
        for loss in ("binder", "vi"):
            print(f"n = 100,000, {loss}: {isolated(footprint, path, loss)}")


if __name__ == "__main__":
    main()
