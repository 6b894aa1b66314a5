"""The default power of each covariate."""

from __future__ import annotations

from partita.engine.encoding import Subjects
from partita.engine.similarity_terms import Covariates


def default_powers(covariates: Covariates, subjects: Subjects) -> dict[str, float]:
    return dict.fromkeys(covariates.names, 1.0)
