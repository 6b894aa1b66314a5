"""Simulated data sets. Each is a Polars frame, and the same seed gives the same frame."""

from partita.datasets.clusters import separated_groups, three_regressions

__all__ = ["separated_groups", "three_regressions"]
