"""One small problem for each model, likelihood and method of inference."""

import warnings
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import partita
import polars as pl
import pytest
from partita import datasets


@dataclass(frozen=True)
class Case:
    model: object
    data: pl.DataFrame
    options: dict = field(default_factory=dict)

    def fit(self, **options):
        schedule = {"draws": 100, "burn_in": 100, "chains": 2, "seed": 1, "threads": 1}
        with unsettled():
            return self.model.fit(self.data, **schedule | self.options | options)

    @property
    def new(self):
        return self.data[[0, len(self.data) // 2, -1]]


def unsettled():
    """Runs this short need not converge."""
    return warnings.catch_warnings(action="ignore", category=partita.ConvergenceWarning)


def _cases():
    rng = np.random.default_rng(0)
    table = datasets.three_regressions(40, seed=1)
    latent = table["x1"].to_numpy() / 2 + rng.standard_normal(40)
    table = table.with_columns(
        site=rng.choice(["north", "south", "west"], 40),
        ill=np.where(latent > 0, "yes", "no"),
        grade=np.digitize(latent, [-1.5, 0.5]),
    )
    holed = table.with_columns(table["x2"].clone().scatter([3, 17], None))
    x = rng.uniform(0, 10, 40).round(1)
    y = np.where(x < 5, x, 12 - x) + rng.normal(0, 0.2, 40)
    curve = pl.DataFrame({"x": x, "y": y, "ill": rng.random(40) < x / 10})
    both = ["x1", "x2"]
    restricted = partita.RestrictedDPM(response="y", x="x")
    return {
        "ppmx": Case(
            partita.PPMx(response="y", covariates=[*both, "site"], predictors=both), holed
        ),
        "compactness": Case(
            partita.PPMx(
                response="y",
                covariates=both,
                shared=["x3"],
                similarity=partita.Compactness(),
                cohesion=partita.DP(partita.Gamma(2, 2)),
            ),
            table,
        ),
        "dpm": Case(partita.DPM(response="y", predictors=["x1"]), table),
        "joint_dpm": Case(partita.JointDPM(response="y", predictors=both), table),
        "probit": Case(
            partita.PPMx(response="ill", covariates=both, likelihood=partita.Probit()), table
        ),
        "ordinal": Case(
            partita.PPMx(response="grade", covariates=both, likelihood=partita.Ordinal()), table
        ),
        "gap_times": Case(
            partita.GapTimes(
                subject="id",
                gap="gap",
                censored="censored",
                covariates=["age", "smoker"],
                shared=["female"],
                by_occasion=["bmi"],
            ),
            datasets.blood_donors(25, seed=1),
        ),
        "gap_dates": Case(
            partita.GapTimes(subject="id", time="date", end="end", covariates=["age"]),
            datasets.blood_donors(15, seed=2, dates=True),
        ),
        "curve_exact": Case(restricted, curve, {"method": "exact"}),
        "curve_rjmcmc": Case(restricted, curve, {"method": "rjmcmc"}),
        "curve_probit": Case(
            partita.RestrictedDPM(response="ill", x="x", likelihood=partita.Probit()), curve
        ),
    }


CASES = _cases()
every_case = pytest.mark.parametrize("name", CASES)


@cache
def fitted(name):
    """Shared between tests, which must leave it as it is."""
    return CASES[name].fit()


def assert_same_fit(a, b, new):
    """The same draws, parameters and predictions, to the last bit."""
    np.testing.assert_array_equal(a.labels, b.labels, strict=True)
    np.testing.assert_equal(a.traces(), b.traces())
    assert a.predict(new).equals(b.predict(new))
    assert a.clusters().equals(b.clusters())
    assert a.log_evidence == b.log_evidence
