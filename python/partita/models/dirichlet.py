"""Dirichlet process mixtures of regressions."""

from collections.abc import Sequence
from dataclasses import dataclass

from partita.checks import part
from partita.mixture.specification import Specification
from partita.models.partition_model import PartitionModel
from partita.parts.cohesions import DP
from partita.parts.likelihoods import Gaussian, Likelihood
from partita.parts.priors import Gamma, NormalInverseGamma, NormalInverseWishart
from partita.parts.similarities import Auxiliary, NoSimilarity


@dataclass(frozen=True, kw_only=True)
class DPM(PartitionModel):
    """A mixture of regressions whose weights do not depend on the predictors.

    Parameters
    ----------
    response : The column to predict.
    predictors : Columns with coefficients in each cluster.
    alpha : The Dirichlet process's mass, 1 by default, or a `Gamma` hyperprior.
    likelihood : `Gaussian()` by default.
    """

    response: str
    predictors: Sequence[str] = ()
    alpha: float | Gamma | None = None
    likelihood: Likelihood | None = None

    def __post_init__(self) -> None:
        self._check_columns(single=("response",), lists=("predictors",))
        self.specification()

    def specification(self) -> Specification:
        return Specification(
            response=self.response,
            covariates=(),
            predictors=tuple(self.predictors or ()),
            cohesion=DP() if self.alpha is None else DP(self.alpha),
            similarity=NoSimilarity(),
            likelihood=Gaussian() if self.likelihood is None else self.likelihood,
        )


@dataclass(frozen=True, kw_only=True)
class JointDPM(PartitionModel):
    """A mixture of the covariates and the regression together.

    Parameters
    ----------
    response, predictors, alpha, likelihood : As for `DPM`.
    covariates : Columns that are modelled too. By default they are the predictors.
    covariate_prior : Of the continuous covariates in a cluster.
    """

    response: str
    predictors: Sequence[str]
    covariates: Sequence[str] | None = None
    alpha: float | Gamma | None = None
    covariate_prior: NormalInverseWishart | NormalInverseGamma | None = None
    likelihood: Likelihood | None = None

    def __post_init__(self) -> None:
        self._check_columns(single=("response",), lists=("predictors", "covariates"))
        part("covariate_prior", self.covariate_prior, NormalInverseWishart, NormalInverseGamma)
        self.specification()

    def specification(self) -> Specification:
        predictors = tuple(self.predictors or ())
        return Specification(
            response=self.response,
            covariates=predictors if self.covariates is None else tuple(self.covariates),
            predictors=predictors,
            cohesion=DP() if self.alpha is None else DP(self.alpha),
            similarity=Auxiliary(self.covariate_prior or NormalInverseWishart(), power=1.0),
            likelihood=Gaussian() if self.likelihood is None else self.likelihood,
        )
