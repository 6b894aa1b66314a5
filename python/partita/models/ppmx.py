"""The product partition model with covariates."""

from collections.abc import Sequence
from dataclasses import dataclass

from partita.checks import flag
from partita.mixture.specification import Specification, is_nested
from partita.models.partition_model import PartitionModel
from partita.parts.cohesions import NGG, Cohesion
from partita.parts.likelihoods import Gaussian, Likelihood
from partita.parts.priors import Normal
from partita.parts.similarities import Auxiliary, Similarity


@dataclass(frozen=True, kw_only=True)
class PPMx(PartitionModel):
    """Clusters subjects by their `covariates`, and regresses `response` within each cluster.

    Parameters
    ----------
    response : The column to predict.
    covariates : Columns that steer the partition.
    predictors : Columns with coefficients in each cluster. By default they are the covariates that
        are not `shared`; `[]` leaves the intercept alone.
    cohesion, similarity : The prior on partitions. Giving either asks for the published model.
    likelihood : `Gaussian()` by default.
    shared : Predictors with one coefficient for all clusters.
    subject : Rows with the same value here move together.
    censored : True where the response is only known to exceed its value.
    event : In place of `censored`: true where the event was seen, as in R and lifelines.
    exposure : For `Counts()`, the time or size that each count was collected over.
    shared_prior : Of the shared coefficients.
    nested : Whether patches of covariate space may share a regression. By default they may, unless
        a cohesion or a similarity is given.
    trend : Whether all clusters share a smooth surface. By default they do only if it clearly
        predicts better, and never with a given cohesion or similarity, or with `nested=False`.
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
    event: str | None = None
    exposure: str | None = None
    shared_prior: Normal | None = None
    nested: bool | None = None
    trend: bool | None = None

    def __post_init__(self) -> None:
        self._check_columns(
            single=("response", "subject", "censored", "event", "exposure"),
            lists=("covariates", "predictors", "shared"),
        )
        self.specification()

    def specification(self) -> Specification:
        covariates, shared = tuple(self.covariates or ()), tuple(self.shared or ())
        others = (name for name in covariates if name not in shared)
        return Specification(
            response=self.response,
            covariates=covariates,
            predictors=tuple(others if self.predictors is None else self.predictors),
            cohesion=NGG() if self.cohesion is None else self.cohesion,
            similarity=Auxiliary() if self.similarity is None else self.similarity,
            likelihood=Gaussian() if self.likelihood is None else self.likelihood,
            shared=shared,
            subject=self.subject,
            censored=self.censored,
            event=self.event,
            exposure=self.exposure,
            shared_prior=self.shared_prior,
            nested=is_nested(self.nested, self.cohesion, self.similarity),
            trend=self._trend(),
        )

    def _trend(self) -> bool | None:
        if self.trend is not None:
            return flag("trend", self.trend)
        is_published = self.cohesion is not None or self.similarity is not None
        return False if is_published or self.nested is False else None
