"""The curve model on one thread: beside Rbeast and the reference, and at a million rows.

Times are the least of a few runs. The curve is x sin x, evenly spaced for Rbeast's sake.
"""

from __future__ import annotations

import importlib.util
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import partita
import workloads
from measure import Row, Timing, faster, isolated, timed
from partita.reference.restricted import reversible_jump


def rbeast() -> Iterator[Row]:
    """The default fit with its prediction and bands, beside Rbeast's default."""
    for n in (100, 1_000, 4_000, 10_000):
        ours, error = isolated(_best, _ours, n)
        is_installed = importlib.util.find_spec("Rbeast") is not None
        theirs, their_error = isolated(_best, _rbeast, n) if is_installed else (None, np.nan)
        yield faster("Curve, fit and predict", n, ours, "Rbeast", theirs, least=2)
        yield Row(
            "Curve, RMSE", n, ours, "Rbeast", theirs, error / their_error, "× its RMSE", most=1
        )
    timing = isolated(_best, _ours, 10**6, repeats=1)[0]
    yield Row(
        "Curve, fit and predict", 10**6, timing, result=timing.megabytes, unit=" MB", most=2000
    )


def jumps() -> Iterator[Row]:
    """Reversible jump beside the reference's, with as many proposals in an iteration."""
    gaussian = partita.Gaussian(partita.NormalInverseGamma(0, 100, 2, 0.1))
    for likelihood in (gaussian, partita.Probit(partita.Normal(0, 1))):
        ours, theirs = isolated(_jumps, likelihood)
        work = f"Reversible jump, {type(likelihood).__name__}, iteration"
        yield faster(work, 200, ours, "partita.reference", theirs, least=300)


def _curve(n: int) -> dict[str, np.ndarray]:
    x = np.linspace(-2 * np.pi, 2 * np.pi, n)
    return {"x": x, "y": np.random.default_rng(workloads.SEED).normal(x * np.sin(x), 0.25)}


def _ours(data: dict[str, np.ndarray]) -> np.ndarray:
    return partita.RestrictedDPM("y", "x").fit(data, threads=1).predict(data)["mean"].to_numpy()


def _rbeast(data: dict[str, np.ndarray]) -> np.ndarray:
    import Rbeast

    quiet = {"quiet": True, "print_param": False, "print_progress": False}
    return Rbeast.beast(data["y"], season="none", **quiet).trend.Y


def _best(method: Callable, n: int, repeats: int = 5) -> tuple[Timing, float]:
    """The timing, and the RMSE to the true curve."""
    data = _curve(n)
    runs = [timed(lambda: method(data)) for _ in range(repeats)]
    fitted, timing = min(runs, key=lambda run: run[1].seconds)
    error = np.sqrt(np.mean((fitted - data["x"] * np.sin(data["x"])) ** 2))
    return replace(timing, megabytes=runs[0][1].megabytes), error


def _jumps(likelihood) -> tuple[Timing, Timing]:
    data, iterations = _curve(200), (30_000, 200)
    if isinstance(likelihood, partita.Probit):
        data["y"] = 1 * (data["y"] > 0)
    model = partita.RestrictedDPM("y", "x", alpha=1, degree=1, likelihood=likelihood)
    options = {"method": "rjmcmc", "chains": 1, "burn_in": 0, "seed": 1, "threads": 1}
    fit, ours = timed(lambda: model.fit(data, draws=iterations[0], **options))
    plain = {"draws": iterations[1], "burn_in": 0, "proposals": fit.posterior.chains.proposals}
    theirs = timed(lambda: reversible_jump(model, data, **plain))[1]
    return ours.per_iteration(iterations[0], fit.traces()["k"]), Timing(
        theirs.seconds / iterations[1]
    )
