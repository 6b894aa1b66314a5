"""Clustering subjects by the times between their recurrent events."""

from collections.abc import Sequence
from dataclasses import dataclass

from partita.checks import flag, part
from partita.data.gaps import check_timing
from partita.errors import ModelError
from partita.mixture.fit import GapFit
from partita.mixture.gaps import GapPosterior
from partita.mixture.specification import Specification, is_nested
from partita.models.partition_model import PartitionModel
from partita.parts.cohesions import NGG, Cohesion
from partita.parts.likelihoods import Gaussian, Likelihood, SkewNormal
from partita.parts.priors import Normal, NormalInverseGamma
from partita.parts.similarities import Auxiliary, Similarity

_TIMING = ("gap", "censored", "event", "time", "end", "start", "stop", "terminal")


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
    event : In place of `censored`: true where a row ends in an event.
    time, end : Instead of gaps, the time of each event, and the end of its subject's follow-up.
    start, stop : Or the ends of each interval at risk, as in R's survival package, with `event`.
    terminal : True, on any of its rows, for a subject whose follow-up ended in death or departure.
    stopping : Whether a subject may stop for good after any event, with a probability learnt for
        each cluster. By default it may, unless a cohesion or a similarity is given.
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
    event: str | None = None
    time: str | None = None
    end: str | None = None
    start: str | None = None
    stop: str | None = None
    terminal: str | None = None
    cohesion: Cohesion | None = None
    similarity: Similarity | None = None
    likelihood: Likelihood | None = None
    shared_prior: Normal | None = None
    occasion_prior: NormalInverseGamma | None = None
    nested: bool | None = None
    stopping: bool | None = None

    posterior_type = GapPosterior
    fit_type = GapFit

    def __post_init__(self) -> None:
        self._check_columns(
            single=("subject", *_TIMING),
            lists=("covariates", "shared", "by_occasion"),
        )
        part("likelihood", self.likelihood, SkewNormal, Gaussian)
        part("occasion_prior", self.occasion_prior, NormalInverseGamma)
        self.specification()

    def specification(self) -> Specification:
        timing = {role: name for role in _TIMING if (name := getattr(self, role)) is not None}
        check_timing(timing)
        return Specification(
            response=str(self.gap or self.time or self.stop),
            covariates=tuple(self.covariates or ()),
            predictors=(),
            cohesion=NGG() if self.cohesion is None else self.cohesion,
            similarity=Auxiliary() if self.similarity is None else self.similarity,
            likelihood=self.likelihood or SkewNormal(),
            shared=tuple(self.shared or ()),
            by_occasion=tuple(self.by_occasion or ()),
            subject=self.subject,
            censored=self.censored,
            event=self.event,
            timing=timing,
            stopping=self._may_stop(),
            shared_prior=self.shared_prior,
            nested=is_nested(self.nested, self.cohesion, self.similarity),
            occasion_prior=self.occasion_prior,
        )

    def _may_stop(self) -> bool:
        if self.stopping is None:
            return self.terminal is not None or (self.cohesion is None and self.similarity is None)
        if not flag("stopping", self.stopping) and self.terminal is not None:
            raise ModelError("terminal records who stopped, so it cannot go with stopping=False")
        return self.stopping
