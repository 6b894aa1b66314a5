"""A smooth surface that all clusters share."""

from partita.trend.surface import Smooth, Trend

__all__ = ["Smooth", "Trend"]
