"""Bayesian clustering and regression with covariate-dependent random partitions."""

import importlib
from types import ModuleType

from partita import datasets
from partita._core import __version__
from partita.errors import ConvergenceWarning, DataError, Interrupted, ModelError
from partita.loading import load
from partita.models.dirichlet import DPM, JointDPM
from partita.models.gap_times import GapTimes
from partita.models.mixture import Mixture
from partita.models.ppmx import PPMx
from partita.models.restricted import RestrictedDPM
from partita.parts.cohesions import DP, NGG, FiniteMixture, PitmanYor, Uniform
from partita.parts.likelihoods import Counts, Gaussian, Ordinal, Probit, SkewNormal
from partita.parts.priors import Beta, Gamma, Normal, NormalInverseGamma, NormalInverseWishart
from partita.parts.similarities import (
    Auxiliary,
    Compactness,
    DoubleDipper,
    Gower,
    NoSimilarity,
    Variance,
)
from partita.prior import cohesion_for, prior_n_clusters, prior_partitions
from partita.results.comparison import compare
from partita.results.fit import Fit
from partita.results.loo import Loo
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
    "Counts",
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
    "Mixture",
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
