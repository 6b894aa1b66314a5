"""The defaults of `Mixture`: its prior, on the scale of standardised scores, and its chains."""

from typing import Any

from partita.engine.moves import Moves
from partita.parts.cohesions import FiniteMixture

COHESION = FiniteMixture(rate=0.2, gamma=8.0)
"""Unlike a Dirichlet process, it does not expect a few more tiny clusters in any table."""

PRIOR: dict[str, Any] = {
    # The rows' worth of belief that a cluster has the covariance that all share.
    "nu": {"median": 20.0, "spread": 1.5, "least": 0.5, "most": 1000.0},
    # A cluster's variance over that of the means. Were it large, near copies would cost nothing.
    "kappa": {"median": 0.03, "spread": 1.0, "least": 1e-8, "most": 0.05},
    # The rows' worth of belief that the shared covariance is diagonal.
    "eta": {"median": 10.0, "spread": 1.5, "least": 0.5, "most": 1000.0},
    "variance": [1.0, 0.2],
    "concentration": 1.0,
    "relevance": [2.0, 1.0],
    "form": {"gap_mean": 0.5, "gap_spread": 3.0, "powers": [0.0, 1.0]},
}


def first_updates(rows: int) -> dict[str, float]:
    """The values under which chains make their first updates, where clusters come cheap.

    On many rows that ends sooner, so that spare clusters merge while the subsample is still small.
    """
    values = {"variance": 0.6, "nu": 1000.0, "kappa": 5.0, "eta": 1000.0}
    return values | {"round": 4, "end": 24 if rows <= 2000 else 10, "proposals": 100}


def default_moves(rows: int) -> Moves:
    """Clusters that share a covariance seldom come or go but by a split or a merge."""
    return Moves(start="many", effort=min(1.0, max(0.1, (1000 / rows) ** 0.5)))


def row_cost(numeric: int, categorical: int) -> float:
    """For the budget of a run: it holds each chain's last run to a few seconds on a small table."""
    return 6 + 1.5 * numeric + 0.3 * categorical
