"""Effective draws of k per CPU second, beside BNPmix and the lifted sampler, where R has them.

    python benches/mixing.py [--sizes N ...] [--density CSV]

Each side runs four chains, and the effective draws are those of all four together, so chains that
disagree count for little. Ours is the default fit, with its burn-in and any run that it discards.
The CSV has a column y of redshifts. The lifted sampler (Ascolani, Manildo and Zanella, 2025) is
looked for as an R package named nrMCmix.
"""

import argparse
import time

import numpy as np
import partita
import polars as pl
import rscript
import workloads
from arviz_stats.base import array_stats

_ITERATIONS = {200: 20_000, 2_000: 4_000, 20_000: 500}
_REDSHIFTS = partita.NormalInverseGamma(mean=0.15, cov=1 / 0.006, a=0.33, b=0.001)


def row(name: str, k: np.ndarray, seconds: float) -> str:
    ess, r_hat = float(array_stats.ess(k)), float(array_stats.rhat(k))
    return f"| {name} | {k.mean():.1f} | {r_hat:.2f} | {seconds:.1f} | {ess / seconds:,.1f} |"


def compare(title: str, model: partita.DPM, data: pl.DataFrame, peers: dict[str, int]) -> None:
    start = time.process_time()
    fit = model.fit(data, seed=1, threads=1, progress=False)
    print(row(f"{title}: partita", fit.traces()["k"] * 1.0, time.process_time() - start))
    for peer, iterations in peers.items():
        runs = [rscript.run("peers.R", data.write_csv, peer, iterations, s) for s in range(4)]
        if runs[0] is None:
            print(f"| {title}: {peer} is not installed |")
            continue
        print(
            row(f"{title}: {peer}", np.array(runs)[:, 2:], np.array(runs)[:, 0].sum()), flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="*", type=int, default=list(_ITERATIONS))
    parser.add_argument("--density")
    options = parser.parse_args()
    print(
        "| Sampler | Mean k | R-hat | CPU seconds | Effective draws a second |\n" + "|---" * 5 + "|"
    )
    for n in options.sizes:
        peers = dict.fromkeys(["SLI", "ICS"], _ITERATIONS.get(n, 1000))
        compare(f"n = {n:,}", workloads.DPM, workloads.regressions(n)(), peers)
    if options.density:
        model = partita.DPM(response="y", alpha=2, likelihood=partita.Gaussian(_REDSHIFTS))
        peers = {"lifted": 4000, "lifted, split-merge": 4000}
        compare("Density", model, pl.read_csv(options.density), peers)


if __name__ == "__main__":
    main()
