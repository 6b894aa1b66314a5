"""The default for a binary response. Its scales are fixed, as the latent noise has variance 1."""

import numpy as np

from partita.curves import polynomials
from partita.curves.problem import Adjusted, Problem, partition_prior
from partita.curves.series import CurveSpec, Series

_DEGREES, _ALPHA = (0, 1, 2), 0.1
_DEVIATIONS = np.array([1.5, 1.0, 0.5, 0.25])


def resolve(series: Series, model: CurveSpec) -> tuple[Problem, list[str]]:
    """The problem, and a sentence on it."""
    degrees, alpha = _DEGREES if model.degree is None else (model.degree,), model.alpha or _ALPHA
    prior = polynomials.centred_prior(series, [_DEVIATIONS], dict.fromkeys(degrees, 1.0))
    segment = {"family": "probit", "coefficients": prior}
    settings = {"partition": partition_prior(series, alpha), "segment": segment}
    sentence = f"{polynomials.description(degrees)} alpha = {alpha:.3g}."
    return Problem(Adjusted(series), settings), [sentence]
