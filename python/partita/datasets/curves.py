"""Simulated data with one x and one response."""

import math

import numpy as np
import polars as pl

from partita.arrays import Floats
from partita.checks import integer

_erfc = np.vectorize(math.erfc, otypes=[float])


def quadratic(n: int = 200, seed: int = 0) -> pl.DataFrame:
    """y ~ N(x², 1) for x uniform on (-5, 5). Columns: `x`, `y` and the true `mean`."""
    random, x = _design(n, seed, -5, 5)
    return pl.DataFrame({"x": x, "y": random.normal(x**2, 1), "mean": x**2})


def x_sin_x(n: int = 200, seed: int = 0) -> pl.DataFrame:
    """y ~ N(x sin x, 1/16) for x uniform on (-2π, 2π). Columns: `x`, `y` and the true `mean`."""
    random, x = _design(n, seed, -2 * math.pi, 2 * math.pi)
    mean = x * np.sin(x)
    return pl.DataFrame({"x": x, "y": random.normal(mean, 0.25), "mean": mean})


def alzheimers(n: int = 377, seed: int = 0) -> pl.DataFrame:
    """A simulated look-alike of a study of Alzheimer's disease; it describes no real person.

    `ratio` is the left hippocampus's volume over the right one's, from 0.7 to 1.3. Asymmetry
    either way raises the risk. `diagnosis` is "control" or "disease", and `risk` is the true
    probability of disease, before the share of cases is fixed: of 377 subjects, 218 are controls.
    """
    random, _ = _design(n, seed, 0, 1)
    ratio = 0.7 + 0.6 * random.beta(3.5, 4, n)
    latent = -0.89 + np.where(ratio < 1, 9.5 * (1 - ratio), 5.5 * (ratio - 1))
    risk = _erfc(-latent / math.sqrt(2)) / 2
    rank = np.argsort(np.argsort(random.normal(latent)))
    diagnosis = np.where(rank < round(n * 218 / 377), "control", "disease")
    return pl.DataFrame({"ratio": ratio, "diagnosis": diagnosis, "risk": risk})


def _design(n: int, seed: int, low: float, high: float) -> tuple[np.random.Generator, Floats]:
    random = np.random.default_rng(integer("seed", seed, least=0))
    return random, random.uniform(low, high, integer("n", n, least=1))
