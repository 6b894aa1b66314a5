"""Clustering subjects by the times between their recurrent events."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from partita.checks import part
from partita.errors import ModelError
from partita.mixture.fit import GapFit
from partita.mixture.gaps import GapPosterior
from partita.mixture.specification import Specification, is_nested
from partita.models.partition_model import PartitionModel
from partita.parts.cohesions import NGG, Cohesion
from partita.parts.likelihoods import Gaussian, Likelihood, SkewNormal
from partita.parts.priors import Normal, NormalInverseGamma
from partita.parts.similarities import Auxiliary, Similarity


@dataclass(frozen=True, kw_only=True)
class GapTimes(PartitionModel):
    """Log gaps are skew-normal, with an intercept, skewness and variance for each cluster.

    Parameters
    ----------
    subject : The column that says whose each row is.
    covariates : Columns that steer the partition, by their values in a subject's first row.
    shared : Predictors, fixed or changing, with one coefficient for all clusters.
    by_occasion : Predictors with one coefficient for each gap number, of variance τ².
    gap, censored : One row for each gap, in time order within a subject, and whether it is open.
    time, end : Instead, the time of each event, and the end of its subject's follow-up.
    cohesion, similarity, nested : As for `PPMx`.
    likelihood : `SkewNormal()` by default, or `Gaussian()`.
    shared_prior, occasion_prior : Of the shared coefficients, and of τ².
    """

    subject: str
    covariates: Sequence[str] = ()
    shared: Sequence[str] = ()
    by_occasion: Sequence[str] = ()
    gap: str | None = None
    censored: str | None = None
    time: str | None = None
    end: str | None = None
    cohesion: Cohesion | None = None
    similarity: Similarity | None = None
    likelihood: Likelihood | None = None
    shared_prior: Normal | None = None
    occasion_prior: NormalInverseGamma | None = None
    nested: bool | None = None

    posterior_type = GapPosterior
    fit_type = GapFit

    def __post_init__(self) -> None:
        self._check_columns(
            single=("subject", "gap", "censored", "time", "end"),
            lists=("covariates", "shared", "by_occasion"),
        )
        if bool(self.gap or self.censored) == bool(self.time or self.end) or not (
            self.gap or self.time
        ):
            raise ModelError("give either gap (with censored) or time (with end)")
        part("likelihood", self.likelihood, SkewNormal, Gaussian)
        part("occasion_prior", self.occasion_prior, NormalInverseGamma)
        self.specification()

    def specification(self) -> Specification:
        timing = {"gap": self.gap, "censored": self.censored, "time": self.time, "end": self.end}
        return Specification(
            response=str(self.gap or self.time),
            covariates=tuple(self.covariates or ()),
            predictors=(),
            cohesion=NGG() if self.cohesion is None else self.cohesion,
            similarity=Auxiliary() if self.similarity is None else self.similarity,
            likelihood=self.likelihood or SkewNormal(),
            shared=tuple(self.shared or ()),
            by_occasion=tuple(self.by_occasion or ()),
            subject=self.subject,
            censored=self.censored,
            timing={role: name for role, name in timing.items() if name is not None},
            shared_prior=self.shared_prior,
            nested=is_nested(self.nested, self.cohesion, self.similarity),
            occasion_prior=self.occasion_prior,
        )
