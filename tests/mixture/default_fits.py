"""Short fits of the default PPMx, and the figures that tests read from them."""

import numpy as np
import partita
import polars as pl
from results.fits import unsettled

SHORT = {"draws": 200, "burn_in": 150, "thin": 1, "chains": 2}


def fit(model, data, schedule=SHORT, **options):
    with unsettled():
        return model.fit(data, **{"seed": 1, "threads": 1, "progress": False} | schedule | options)


def ppmx(data, schedule=SHORT, **parts):
    """Regresses y on every other column."""
    covariates = [name for name in pl.DataFrame(data).columns if name != "y"]
    return fit(partita.PPMx(**{"response": "y", "covariates": covariates} | parts), data, schedule)


def line(n, rng):
    a, b = rng.normal(size=(2, n))
    return pl.DataFrame({"a": a, "b": b, "y": 1 + 2 * a - b + rng.normal(size=n)})


def largest_share(fitted):
    return np.bincount(fitted.partition()).max() / fitted.labels.shape[2]


def has_trend(fitted):
    return "share a smooth trend" in " ".join(fitted.summary().split())


def rmse(a, b):
    return float(np.sqrt(np.mean((np.asarray(a) - np.asarray(b)) ** 2)))


def covered(table, truth, prefix=""):
    lower, upper = table[f"{prefix}lower", f"{prefix}upper"].to_numpy().T
    return float(np.mean((lower <= np.asarray(truth)) & (np.asarray(truth) <= upper)))


def is_near_ninety(share, trials):
    """Within three binomial standard errors."""
    return abs(share - 0.9) <= 3 * np.sqrt(0.9 * 0.1 / trials)
