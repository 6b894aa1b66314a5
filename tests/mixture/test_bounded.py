"""The sweep that bounds its weights gives the very chain of the one that computes them."""

import partita as pt
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from partita.engine.moves import Moves

pytestmark = pytest.mark.filterwarnings("ignore::partita.ConvergenceWarning")

X = ["x1", "x2", "x3", "x4"]
DATA = pt.datasets.three_regressions(2000, seed=3)
TABLES = {
    "mixed": (DATA, X),
    "one continuous covariate": (DATA, ["x1"]),
    "repeated rows": (DATA.with_columns(pl.col("x1", "x2").round()), X),
    "missing": (
        DATA.with_columns(z=pl.when(pl.int_range(2000) % 7 > 0).then("x2")),
        ["x1", "z", "x3"],
    ),
}
SIMILARITIES = {
    "exp": pt.Compactness(),
    "exp, concave": pt.Compactness(alpha=0.5),
    "exp, convex": pt.Compactness(alpha=2, distance="mahalanobis"),
    "tlogt": pt.Compactness("tlogt"),
    "tlog1p": pt.Compactness("tlog1p"),
    "poly": pt.Compactness("poly", alpha=20),
}


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("similarity", SIMILARITIES)
def test_bounded_equals_plain_draw_for_draw(table, similarity):
    data, covariates = TABLES[table]
    model = pt.PPMx(
        response="y", covariates=covariates, predictors=X, similarity=SIMILARITIES[similarity]
    )

    def labels(bounded):
        moves = Moves(bounded=bounded)
        return model.fit(data, draws=15, burn_in=0, chains=1, seed=2, threads=1, moves=moves).labels

    if similarity == "tlogt" and table in ("repeated rows", "missing"):
        with pytest.raises(pt.DataError, match=r"rows? \d+ .*tlog1p"):
            labels(True)
        return
    bounded = labels(True)
    assert (bounded[0] != bounded[0, 0]).any()
    assert_array_equal(bounded, labels(False))


OTHERS = {
    "DPM": (pt.DPM(response="y", predictors=X), DATA),
    "default": (pt.PPMx(response="y", covariates=X), DATA),
    "double dipper": (pt.PPMx(response="y", covariates=X, similarity=pt.DoubleDipper()), DATA),
    "missing": (pt.PPMx(response="y", covariates=["z", "x3"]), TABLES["missing"][0]),
    "gap times": (
        pt.GapTimes(subject="id", gap="gap", censored="censored", covariates=["age"]),
        pt.datasets.blood_donors(300, seed=1),
    ),
}


@pytest.mark.parametrize("case", OTHERS)
def test_rough_bounds_on_other_scores_change_no_draw(case):
    model, data = OTHERS[case]
    bounded, plain = (
        model.fit(data, draws=100, burn_in=0, chains=1, seed=2, moves=Moves(bounded=bounded)).labels
        for bounded in (True, False)
    )
    assert (bounded[0] != bounded[0, 0]).any()
    assert_array_equal(bounded, plain)
