"""Five-fold RMSE, log score and coverage of the default PPMx on nearly linear tables.

With `--short`, every chain runs 1,256 iterations, whether or not the chains then agree.
"""

import sys

import numpy as np
import partita
import polars as pl
from real_data import DEVELOPMENT, HELD_OUT
from scipy import stats
from sklearn.linear_model import LinearRegression

FOLDS = 5
SCHEDULE = {"burn_in": 256} if "--short" in sys.argv else {}


def ppmx(train, test):
    """Each test row's predictive mean and log density, and whether its 90% interval covers it.

    Last comes whether the chains converged.
    """
    model = partita.PPMx(response="y", covariates=train.drop("y").columns)
    fit = model.fit(train, seed=1, **SCHEDULE)
    y, predicted = test["y"].cast(float), fit.predict(test)
    densities = [fit.density(test[row], [y[row]])[0, 0] for row in range(test.height)]
    return (
        predicted["mean"],
        np.log(densities),
        (predicted["lower"] <= y) & (y <= predicted["upper"]),
        fit.diagnostics()["r_hat"].max() <= 1.05,
    )


def peers(table, is_test):
    """Means and normal log densities. Text becomes dummies, and a missing value the mean."""
    x = table.drop("y").to_dummies(pl.selectors.string()).cast(float)
    means = x.filter(~is_test).mean().row(0, named=True)
    x = x.select(pl.col(name).fill_null(mean) for name, mean in means.items()).to_numpy()
    y = table["y"].cast(float).to_numpy()
    x_train, y_train = x[~is_test], y[~is_test]
    line = LinearRegression().fit(x_train, y_train)
    noise = np.std(y_train - line.predict(x_train), ddof=line.rank_ + 1)
    mean = line.predict(x[is_test])
    yield "least squares", mean, stats.norm.logpdf(y[is_test], mean, noise)


def cross_validate(table):
    fold = np.random.default_rng(0).permutation(table.height) % FOLDS
    y = table["y"].cast(float).to_numpy()
    means, scores, covered, converged = {}, {}, np.empty(len(y)), 0
    for is_test in (fold == index for index in range(FOLDS)):
        mean, score, covered[is_test], agree = ppmx(table.filter(~is_test), table.filter(is_test))
        converged += agree
        for name, *values in [("partita", mean, score), *peers(table, is_test)]:
            for results, value in zip((means, scores), values, strict=True):
                results.setdefault(name, np.empty(len(y)))[is_test] = value
    rmse = {name: np.sqrt(np.mean((y - mean) ** 2)) for name, mean in means.items()}
    return {
        "n": len(y),
        **{f"RMSE {name}": value for name, value in rmse.items()},
        "over least squares": rmse["partita"] / rmse["least squares"],
        **{f"log score {name}": score.mean() for name, score in scores.items()},
        "coverage": covered.mean(),
        "converged": converged,
    }


def main():
    halves = {"development": DEVELOPMENT, "held out": HELD_OUT}
    rows = []
    for half, sets in halves.items():
        for name, load in sets.items():
            rows.append({"half": half, "data": name, **cross_validate(load())})
            print(rows[-1], flush=True)
    results = pl.DataFrame(rows)
    overall = [
        pl.col("over least squares").log().mean().exp().alias("geometric mean over least squares"),
        pl.col("over least squares").max().alias("worst"),
        (pl.col("coverage").dot("n") / pl.col("n").sum()),
    ]
    with pl.Config(
        tbl_rows=-1,
        tbl_cols=-1,
        tbl_width_chars=200,
        float_precision=3,
        tbl_hide_column_data_types=True,
    ):
        print(results)
        print(
            pl.concat([results, results.with_columns(half=pl.lit("all"))])
            .group_by("half", maintain_order=True)
            .agg(overall)
        )


if __name__ == "__main__":
    main()
