"""Bayesian clustering and regression with covariate-dependent random partitions."""

import importlib
from types import ModuleType

from partita import datasets
from partita._core import __version__
from partita.curves.model import RestrictedDPM
from partita.errors import ConvergenceWarning, DataError, Interrupted, ModelError
from partita.models.cohesions import DP, NGG, FiniteMixture, PitmanYor, Uniform
from partita.models.gap_times import GapTimes
from partita.models.likelihoods import Gaussian, Ordinal, Probit, SkewNormal
from partita.models.mixtures import DPM, JointDPM
from partita.models.ppmx import PPMx
from partita.models.priors import Beta, Gamma, Normal, NormalInverseGamma, NormalInverseWishart
from partita.models.similarities import (
    Auxiliary,
    Compactness,
    DoubleDipper,
    Gower,
    NoSimilarity,
    Variance,
)
from partita.prior import cohesion_for, prior_n_clusters, prior_partitions
from partita.results.fit import Fit, load
from partita.results.loo import Loo, compare
from partita.results.partitions import CredibleBall
from partita.tuning import Tuning, tune

__all__ = [
    "DP",
    "DPM",
    "NGG",
    "Auxiliary",
    "Beta",
    "Compactness",
    "ConvergenceWarning",
    "CredibleBall",
    "DataError",
    "DoubleDipper",
    "FiniteMixture",
    "Fit",
    "Gamma",
    "GapTimes",
    "Gaussian",
    "Gower",
    "Interrupted",
    "JointDPM",
    "Loo",
    "ModelError",
    "NoSimilarity",
    "Normal",
    "NormalInverseGamma",
    "NormalInverseWishart",
    "Ordinal",
    "PPMx",
    "PitmanYor",
    "Probit",
    "RestrictedDPM",
    "SkewNormal",
    "Tuning",
    "Uniform",
    "Variance",
    "__version__",
    "cohesion_for",
    "compare",
    "datasets",
    "load",
    "prior_n_clusters",
    "prior_partitions",
    "tune",
]


def __getattr__(name: str) -> ModuleType:
    """Imports the two slow modules on first use."""
    if name in ("reference", "sklearn"):
        return importlib.import_module(f"partita.{name}")
    raise AttributeError(f"module 'partita' has no attribute {name!r}")
