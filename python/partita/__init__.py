"""Bayesian clustering and regression with covariate-dependent random partitions."""

from partita import datasets
from partita._core import __version__
from partita.errors import ConvergenceWarning, DataError, Interrupted, ModelError
from partita.models.cohesions import DP, NGG, FiniteMixture, PitmanYor
from partita.models.likelihoods import Gaussian, Ordinal, Probit, SkewNormal
from partita.models.priors import Beta, Gamma, Normal, NormalInverseGamma, NormalInverseWishart
from partita.models.similarities import (
    Auxiliary,
    Compactness,
    DoubleDipper,
    Gower,
    NoSimilarity,
    Variance,
)

__all__ = [
    "DP",
    "NGG",
    "Auxiliary",
    "Beta",
    "Compactness",
    "ConvergenceWarning",
    "DataError",
    "DoubleDipper",
    "FiniteMixture",
    "Gamma",
    "Gaussian",
    "Gower",
    "Interrupted",
    "ModelError",
    "NoSimilarity",
    "Normal",
    "NormalInverseGamma",
    "NormalInverseWishart",
    "Ordinal",
    "PitmanYor",
    "Probit",
    "SkewNormal",
    "Variance",
    "__version__",
    "datasets",
]
