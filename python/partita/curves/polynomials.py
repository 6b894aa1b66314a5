"""The default prior of a run: independent Legendre coefficients on the run's own span."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from partita.arrays import Floats
from partita.curves.series import Series

_MARGIN = 3.0
"""A run's span reaches this many typical spacings beyond its first and last x."""


def centred_prior(
    series: Series, deviations: Sequence[Floats], weights: Mapping[int, float]
) -> dict[str, Any]:
    """An even mixture over sets of `deviations`, with these weights for the degrees in each."""
    terms, total = max(weights) + 1, sum(weights.values()) * len(deviations)
    shares = [weights.get(degree, 0.0) / total for degree in range(terms)]
    roots = (_legendre(terms) / each[:terms, None] for each in deviations)
    families = [
        {"mean": [0.0] * terms, "precision": (root.T @ root).tolist(), "weights": shares}
        for root in roots
    ]
    return {"margin": _MARGIN * series.spacing, "families": families}


def description(degrees: Sequence[int]) -> str:
    if len(degrees) == 1:
        return "The prior is centred on each run."
    listed = ", ".join(map(str, degrees))
    return f"The prior is centred on each run, which averages degrees {listed} by their evidence."


@cache
def _legendre(terms: int) -> Floats:
    """Takes the coefficients of powers of u to those of the orthonormal polynomials on (-1, 0)."""
    nodes, weights = np.polynomial.legendre.leggauss(terms)
    basis = np.polynomial.legendre.legvander(nodes, terms - 1) * np.sqrt(2 * np.arange(terms) + 1)
    return np.triu((basis.T * weights / 2) @ np.vander((nodes - 1) / 2, terms, increasing=True))
