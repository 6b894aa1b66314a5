"""What every model that clusters subjects by a regression comes down to."""

from dataclasses import dataclass

from partita.checks import flag, part
from partita.errors import ModelError
from partita.parts.cohesions import Cohesion
from partita.parts.likelihoods import Counts, Likelihood
from partita.parts.priors import Normal, NormalInverseGamma
from partita.parts.similarities import Similarity


@dataclass(frozen=True, kw_only=True)
class Specification:
    """Columns by role, and parts."""

    response: str
    covariates: tuple[str, ...]
    predictors: tuple[str, ...]
    cohesion: Cohesion
    similarity: Similarity
    likelihood: Likelihood
    shared: tuple[str, ...] = ()
    by_occasion: tuple[str, ...] = ()
    subject: str | None = None
    censored: str | None = None
    event: str | None = None
    exposure: str | None = None
    timing: dict[str, str] | None = None
    """For gap times, the columns that `gap_table` takes."""
    shared_prior: Normal | None = None
    occasion_prior: NormalInverseGamma | None = None
    nested: bool = False
    stopping: bool = False
    trend: bool | None = False
    """None leaves it to the data."""

    def __post_init__(self) -> None:
        part("cohesion", self.cohesion, *Cohesion.__subclasses__())
        part("similarity", self.similarity, *Similarity.__subclasses__())
        part("likelihood", self.likelihood, *Likelihood.__subclasses__())
        part("shared_prior", self.shared_prior, Normal)
        inputs = {
            "covariates": self.covariates,
            "predictors": self.predictors,
            "shared": self.shared,
            "by_occasion": self.by_occasion,
        }
        for argument, names in inputs.items():
            for role, name in (
                ("response", self.response),
                ("subject", self.subject),
                ("censoring flag", self.flag),
            ):
                if name in names and not (
                    role == "response" and "gap" not in (self.timing or ["gap"])
                ):
                    raise ModelError(f"{name!r} is the {role}, so it cannot be in {argument}")
        if both := [name for name in self.shared if name in self.predictors]:
            raise ModelError(f"{both[0]!r} is in both predictors and shared; choose one")
        if self.response in (self.subject, self.flag, self.exposure):
            raise ModelError(f"{self.response!r} is the response, so it can have no other role")
        if self.censored is not None and self.event is not None:
            raise ModelError("give censored or event, not both")
        if self.flag is not None and not self.likelihood.is_measured:
            given = "censored" if self.event is None else "event"
            raise ModelError(f"{given} needs a Gaussian or SkewNormal likelihood")
        if self.exposure is not None and not isinstance(self.likelihood, Counts):
            raise ModelError("exposure needs likelihood=Counts()")

    @property
    def flag(self) -> str | None:
        """The column that says which rows are censored, either way round."""
        return self.censored if self.event is None else self.event

    @property
    def inputs(self) -> list[str]:
        names = [*self.covariates, *self.predictors, *self.shared, *self.by_occasion]
        return list(dict.fromkeys(names))

    @property
    def columns(self) -> list[str]:
        single = [
            self.subject,
            self.response,
            self.flag,
            self.exposure,
            *(self.timing or {}).values(),
        ]
        return list(dict.fromkeys(name for name in [*single, *self.inputs] if name is not None))

    @property
    def scaled_columns(self) -> list[str]:
        """Those that are standardised as they stand. Gaps and counts are logged first."""
        return (
            self.inputs
            if self.timing or not self.likelihood.is_measured
            else [self.response, *self.inputs]
        )


def is_nested(nested: object, cohesion: Cohesion | None, similarity: Similarity | None) -> bool:
    """A model's `nested` argument. Giving either part asks for the published model."""
    return (cohesion is None and similarity is None) if nested is None else flag("nested", nested)
