"""The curve model on one thread: beside Rbeast and the reference, and at a million rows.

Times are the least of a few runs. The curve is x sin x, evenly spaced for Rbeast's sake.
"""

import importlib.util
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import partita
import workloads
from measure import Row, Timing, faster, isolated, timed
from partita.reference.restricted import reversible_jump


def rbeast() -> Iterator[Row]:
    """The default fit with its prediction and bands, beside Rbeast's, which is told the period."""
    is_installed = importlib.util.find_spec("Rbeast") is not None
    for period, name in ((None, "Curve"), (12, "Curve with a season")):
        for n in (100, 300, 1_000, 4_000, 10_000, 100_000):
            repeats = 5 if n <= 10_000 else 1
            ours, error = isolated(_best, _ours, n, period, repeats)
            theirs, their_error = None, np.nan
            if is_installed:
                theirs, their_error = isolated(_best, _rbeast, n, period, repeats)
            yield faster(f"{name}, fit and predict", n, ours, "Rbeast", theirs, least=2)
            ratio = error / their_error
            yield Row(f"{name}, RMSE", n, ours, "Rbeast", theirs, ratio, "× its RMSE", most=1)
    timing = isolated(_best, _ours, 10**6, None, 1)[0]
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


def _curve(n: int, period: int | None = None) -> dict[str, np.ndarray]:
    x = np.linspace(-2 * np.pi, 2 * np.pi, n)
    mean = x * np.sin(x)
    if period:
        angle = 2 * np.pi * np.arange(n) / period
        mean += np.sin(angle) + 0.4 * np.cos(2 * angle)
    return {"x": x, "y": np.random.default_rng(workloads.SEED).normal(mean, 0.25), "mean": mean}


def _ours(data: dict[str, np.ndarray], period: int | None) -> np.ndarray:
    return partita.RestrictedDPM("y", "x").fit(data, threads=1).predict(data)["mean"].to_numpy()


def _rbeast(data: dict[str, np.ndarray], period: int | None) -> np.ndarray:
    import Rbeast

    quiet = {"quiet": True, "print_param": False, "print_progress": False}
    if period is None:
        return Rbeast.beast(data["y"], season="none", **quiet).trend.Y
    fit = Rbeast.beast(data["y"], period=period, **quiet)
    return fit.trend.Y + fit.season.Y


def _best(method: Callable, n: int, period: int | None, repeats: int) -> tuple[Timing, float]:
    """The timing, and the RMSE to the true curve."""
    data = _curve(n, period)
    runs = [timed(lambda: method(data, period)) for _ in range(repeats)]
    fitted, timing = min(runs, key=lambda run: run[1].seconds)
    error = np.sqrt(np.mean((fitted - data["mean"]) ** 2))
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
