"""The product partition model with covariates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from partita.mixture.recipe import Recipe
from partita.models.partition_model import PartitionModel
from partita.parts.cohesions import NGG, Cohesion
from partita.parts.likelihoods import Gaussian, Likelihood
from partita.parts.priors import Normal
from partita.parts.similarities import Auxiliary, Similarity


@dataclass(frozen=True, kw_only=True)
class PPMx(PartitionModel):
    """Clusters subjects by their `covariates`, and regresses `response` within each cluster.

    `predictors` have coefficients per cluster; they default to the covariates that are not
    `shared`, and `[]` leaves the intercept alone. `shared` predictors have one coefficient for
    all clusters. Rows with the same `subject` move together. `censored` is true where the response
    is only known to exceed its value.
    """

    response: str
    covariates: Sequence[str]
    predictors: Sequence[str] | None = None
    cohesion: Cohesion | None = None
    similarity: Similarity | None = None
    likelihood: Likelihood | None = None
    shared: Sequence[str] = ()
    subject: str | None = None
    censored: str | None = None
    shared_prior: Normal | None = None

    def __post_init__(self) -> None:
        self._check_columns(
            single=("response", "subject", "censored"), lists=("covariates", "predictors", "shared")
        )
        self.recipe()

    def recipe(self) -> Recipe:
        covariates, shared = tuple(self.covariates or ()), tuple(self.shared or ())
        others = (name for name in covariates if name not in shared)
        return Recipe(
            response=self.response,
            covariates=covariates,
            predictors=tuple(others if self.predictors is None else self.predictors),
            cohesion=NGG() if self.cohesion is None else self.cohesion,
            similarity=Auxiliary() if self.similarity is None else self.similarity,
            likelihood=Gaussian() if self.likelihood is None else self.likelihood,
            shared=shared,
            subject=self.subject,
            censored=self.censored,
            shared_prior=self.shared_prior,
        )
