"""Noise that widens steadily with the expected response, or with a predictor.

Left alone, a fan of residuals comes out as overlapping clusters that are no subgroups and mix
slowly. So each row gets a factor on its noise, fitted first and then held fixed.
"""

from dataclasses import dataclass

import numpy as np

from partita.arrays import Floats, row_product
from partita.data.scales import without_wild
from partita.mixture.tables import Tables, stretched

_LEAST_ROWS, _MOST_ROWS = 40, 20_000
_KNOTS = [0.25, 0.5, 0.75]
_MOST_TERMS = 5
_LEAST_DEVIANCE = 7.0
"""What a term must explain, beside twice the logarithm of the number of candidates."""
_ENDS = [0.01, 0.99]
"""Beyond these quantiles of a term, the noise stays as it is."""
_MOST_LOG_FACTOR = 2.5


@dataclass(frozen=True)
class Fan:
    """The log factor is linear in the expected response, kinks in that, and the predictors."""

    coefficients: list[float]
    """Of the least-squares fit that gives the expected response."""
    knots: list[float]
    ends: list[list[float]]
    slopes: list[float]
    centre: float

    @classmethod
    def learn(cls, tables: Tables) -> Fan | None:
        """None unless the residuals clearly fan out, and each is seen whole and by itself."""
        is_open = np.isinf(tables.response.get("limits", 0.0)).any()
        if is_open or tables.starts is not None or tables.count < _LEAST_ROWS:
            return None
        response = tables.take(np.arange(0, tables.count, 1 + tables.count // _MOST_ROWS)).response
        design, offset, stretch = _unstretched(response)
        y = without_wild(response["rows"][:, -1] * stretch - offset, to_mean=True)
        tame = without_wild(design, to_mean=True)
        coefficients = np.asarray(np.linalg.lstsq(tame, y, rcond=1e-8)[0], np.float64)
        sizes = np.abs(y - design @ coefficients) / stretch
        if len(y) < 5 * design.shape[1] or not np.median(sizes):
            return None
        knots = np.quantile(offset + design @ coefficients, _KNOTS)
        terms = _terms(response, coefficients, knots)
        ends = np.quantile(terms, _ENDS, axis=0)
        slopes = _chosen_slopes(terms.clip(*ends), sizes.clip(0, np.quantile(sizes, _ENDS[1])))
        centre = float(np.median(terms.clip(*ends) @ slopes))
        fan = cls(coefficients.tolist(), knots.tolist(), ends.tolist(), slopes.tolist(), centre)
        return fan if slopes.any() else None

    def factors(self, response: dict[str, Floats]) -> Floats:
        terms = _terms(response, np.array(self.coefficients), np.array(self.knots))
        logs = row_product(terms.clip(*np.array(self.ends)), np.c_[self.slopes])[:, 0] - self.centre
        return np.asarray(np.exp(logs.clip(-_MOST_LOG_FACTOR, _MOST_LOG_FACTOR)))

    def applied(self, response: dict[str, Floats]) -> dict[str, Floats]:
        return stretched(response, self.factors(response))

    def causes(self, predictors: list[str]) -> list[str]:
        names = ["the expected response"] * (1 + len(self.knots)) + predictors
        return list(dict.fromkeys(n for n, slope in zip(names, self.slopes, strict=True) if slope))


def _unstretched(response: dict[str, Floats]) -> tuple[Floats, Floats, Floats]:
    """The design with the shared predictors, the offset, and the factor that each row has."""
    rows = response["rows"]
    offset, _, stretch = response.get("offset", np.tile([0.0, 0.0, 1.0], (len(rows), 1))).T
    design = np.hstack([rows[:, :-1], response.get("shared", rows[:, :0])])
    return design * stretch[:, None], offset * stretch, stretch


def _terms(response: dict[str, Floats], coefficients: Floats, knots: Floats) -> Floats:
    design, offset, _ = _unstretched(response)
    level = offset[:, None] + row_product(design, coefficients[:, None])
    return np.hstack([level, np.abs(level - knots), design[:, 1:]])


def _chosen_slopes(terms: Floats, sizes: Floats) -> Floats:
    """A gamma regression of the residuals' sizes, with terms added while a score test is clear."""
    chosen, ones = list[int](), np.ones((len(sizes), 1))
    fitted = np.log([sizes.mean()])
    while True:
        design = np.hstack([ones, terms[:, chosen]])
        inverse = np.linalg.pinv(design)
        for _ in range(12):
            scores = sizes * np.exp(-design @ fitted) - 1
            fitted += inverse @ scores.clip(max=10)
        rest = terms - design @ (inverse @ terms)
        spreads = (rest**2).sum(axis=0) + 1e-6 * len(sizes)
        deviances = (scores @ rest) ** 2 / (spreads * scores.var() + 1e-300)
        least = _LEAST_DEVIANCE + 2 * np.log(terms.shape[1])
        if len(chosen) == _MOST_TERMS or deviances.max() < least:
            slopes = np.zeros(terms.shape[1])
            slopes[chosen] = fitted[1:]
            return slopes
        chosen, fitted = [*chosen, int(deviances.argmax())], np.append(fitted, 0.0)
