"""The curve model on one thread: against Rbeast and the reference, and at a million rows.

Usage: python benches/curves_speed.py

Times are the least CPU time of a few runs. The curve is x sin x, evenly spaced for Rbeast's sake.
"""

import importlib.util
import time
import warnings

import numpy as np
import partita
from partita.reference.restricted import reversible_jump

MODEL = partita.RestrictedDPM("y", "x")


def timed(call, repeats):
    seconds = []
    for _ in range(repeats):
        began = time.process_time()
        result = call()
        seconds.append(time.process_time() - began)
    return min(seconds), result


def curve(n):
    x = np.linspace(-2 * np.pi, 2 * np.pi, n)
    return {"x": x, "y": np.random.default_rng(n).normal(x * np.sin(x), 0.25)}


def show(name, data, call, repeats):
    seconds, fitted = timed(call, repeats)
    error = np.sqrt(np.mean((fitted - data["x"] * np.sin(data["x"])) ** 2))
    print(f"n = {len(fitted):<9,} {name:<28} {seconds:7.3f} s   RMSE {error:.4f}")
    return seconds


def ours(data, repeats):
    def call():
        return MODEL.fit(data, threads=1).predict(data)["mean"].to_numpy()

    return show("fit and predict, with bands", data, call, repeats)


def against_rbeast(n):
    data = curve(n)
    seconds = ours(data, 5)
    if importlib.util.find_spec("Rbeast") is None:
        print("Rbeast is not installed, so it was not timed")
        return
    import Rbeast

    quiet = {"season": "none", "quiet": True, "print_param": False, "print_progress": False}
    for name, options in [("Rbeast", {}), ("Rbeast, 40 change points", {"tcp_minmax": [0, 40]})]:
        theirs = show(
            name, data, lambda more=options: Rbeast.beast(data["y"], **quiet, **more).trend.Y, 3
        )
        print(f"{'':14}we are {theirs / seconds:.1f} times as fast")


def against_reference(likelihood, data):
    model = partita.RestrictedDPM("y", "x", alpha=1, degree=1, likelihood=likelihood)
    options = {"method": "rjmcmc", "chains": 1, "burn_in": 0, "seed": 1, "threads": 1}
    seconds, fit = timed(lambda: model.fit(data, draws=30_000, **options), 3)
    proposals = fit.posterior.chains.proposals
    plain, _ = timed(
        lambda: reversible_jump(model, data, draws=200, burn_in=0, proposals=proposals), 3
    )
    print(
        f"Reversible jump, {type(likelihood).__name__}, n = 200, {proposals} proposals each:  "
        f"{seconds / 0.03:.1f} µs against the reference's {plain / 2e-4:,.0f} µs, "
        f"{plain / 200 / (seconds / 30_000):.0f} times as fast"
    )


def at_a_million():
    import resource

    ours(curve(1_000_000), 1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{'':14}peak memory of this process {peak:.2f} GB (as Linux reports it)")


if __name__ == "__main__":
    warnings.simplefilter("ignore", partita.ConvergenceWarning)
    against_rbeast(1_000)
    against_rbeast(10_000)
    small = curve(200)
    against_reference(partita.Gaussian(partita.NormalInverseGamma(0, 100, 2, 0.1)), small)
    against_reference(partita.Probit(partita.Normal(0, 1)), {**small, "y": 1 * (small["y"] > 0)})
    at_a_million()
