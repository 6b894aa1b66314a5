"""Simulated data sets. Each is a Polars frame, and the same seed gives the same frame."""

from partita.datasets.clusters import misclassified, separated_groups, three_regressions
from partita.datasets.curves import alzheimers, quadratic, x_sin_x
from partita.datasets.donors import DONOR_COEFFICIENTS, DONOR_GROUPS, blood_donors

__all__ = [
    "DONOR_COEFFICIENTS",
    "DONOR_GROUPS",
    "alzheimers",
    "blood_donors",
    "misclassified",
    "quadratic",
    "separated_groups",
    "three_regressions",
    "x_sin_x",
]
