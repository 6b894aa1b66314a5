"""How often default PPMx fits find subgroups, and how often their 90% intervals hold.

`python benches/calibration.py [--sets 100] [ROW ...]` prints the table of docs/accuracy.md. Each
set has 200 rows, two covariates `a` and `b`, and a treatment `arm` with a shared coefficient. The
chains are shorter than the default's, to keep it quick; the table says how many fits warned.
"""

import argparse
import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import partita
import polars as pl
from scipy import stats
from sklearn.metrics import adjusted_rand_score

ROWS_FITTED, ROWS_NEW, EFFECT = 200, 20, 0.5
RUN = {"chains": 2, "draws": 300, "burn_in": 200, "thin": 1, "threads": 1, "progress": False}
FOUND = 0.7
"""The adjusted Rand index from which two groups count as found."""
COLUMNS = [
    *[
        "Split",
        "Named",
        "Over 5%",
        "Found",
        "Trend",
        "New response",
        "Mean",
        "Shared",
        "Cluster slope",
        "Contrast",
    ],
    *["Missing predictor", "Known subject", "Warned"],
]
Generator = np.random.Generator


def correlated(rng: Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
    return tuple(rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], n).T)


def skewed(rng: Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
    return rng.gamma(1.5, 0.8, n) - 1.2, rng.exponential(2, n) * (rng.random(n) < 0.3)


def discrete(rng: Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
    return rng.integers(-1, 2, n), rng.negative_binomial(1, 0.5, n)


def uniform(rng: Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
    return tuple(rng.uniform(-2, 2, (2, n)))


@dataclass(frozen=True)
class Truth:
    """y = record(a's effect + slope × b + EFFECT × arm + the group's shift + noise)."""

    covariates: Callable = uniform
    record: Callable = np.asarray
    noise: stats.rv_continuous = stats.norm()  # noqa: RUF009
    slope: float = 0.5
    shift: float = 0.0
    """Of a second group, whose slope on b is the opposite. Its a is 4 higher, to no effect."""
    is_hidden: bool = False
    """Whether that group's a is like the first's instead."""
    bends: bool = False
    """Whether a acts through a sine, and on the chance of treatment too."""
    fans: bool = False
    """Whether the noise grows with a, fivefold over its range."""
    is_binary: bool = False
    missing: float = 0.0
    """The share of the fitted rows that lack b."""
    visits: int = 1
    """Each subject has so many rows, and its own intercept."""
    censoring: float = np.inf

    def simulate(self, rng: Generator, subjects: int, visits: int) -> pl.DataFrame:
        a, b = self.covariates(rng, subjects)
        group = rng.integers(0, 2, subjects) * bool(self.shift)
        effect = 1.5 * np.sin(2 * a) if self.bends else 0.6 * a * (not self.shift)
        slope = self.slope * (1 - 2 * group)
        own = rng.normal(size=subjects) * (self.visits > 1)
        columns = {
            "id": np.arange(subjects),
            "a": a + 4 * group * (not self.is_hidden),
            "b": b,
            "arm": (rng.random(subjects) < 0.5 + 0.2 * self.bends * effect).astype(int),
            "group": group,
            "slope": slope,
            "control": effect + slope * b + self.shift * (group - 0.5),
            "own": own,
        }
        rows = pl.DataFrame(columns)[np.arange(subjects).repeat(visits)]
        latent = (rows["control"] + EFFECT * rows["arm"] + rows["own"]).to_numpy()
        spread = np.exp(0.4 * rows["a"].to_numpy()) if self.fans else 1.0
        latent = latent + spread * self.noise.rvs(len(rows), random_state=rng)
        return rows.with_columns(y=latent > 0 if self.is_binary else self.record(latent))

    def mean(self, rows: pl.DataFrame) -> np.ndarray:
        """The expected response of new subjects with these covariates."""
        control = 0.0 if self.is_hidden else rows["control"]  # Hidden groups cancel.
        centres = (control + EFFECT * rows["arm"]).to_numpy()
        if self.is_binary:
            return stats.norm.cdf(centres)
        noise = self.noise.ppf((np.arange(2000) + 0.5) / 2000)
        return self.record(centres[:, None] + noise).mean(axis=1)


def score(latent: np.ndarray) -> np.ndarray:
    return (3 + latent).round().clip(0, 6)


def floored(latent: np.ndarray) -> np.ndarray:
    return latent.clip(-0.5) + 0.5


ROWS = {
    "Correlated covariates": Truth(correlated),
    "A fifth of b missing": Truth(correlated, missing=0.2),
    "Five visits each": Truth(visits=5),
    "A score, on counts": Truth(discrete, record=score),
    "A third zeros, on skewed covariates": Truth(skewed, record=floored),
    "Censored lognormal times": Truth(record=np.exp, censoring=3.0),
    "Student noise": Truth(noise=stats.t(5, scale=0.8)),
    "Noise that fans out": Truth(fans=True),
    "A bend": Truth(bends=True, noise=stats.norm(0, 0.5)),
    "Two groups": Truth(shift=3, noise=stats.norm(0, 0.7)),
    "Two hidden groups": Truth(shift=4, is_hidden=True, noise=stats.norm(0, 0.5)),
    "Probit, skewed covariates": Truth(skewed, is_binary=True),
    "Probit, a bend": Truth(bends=True, is_binary=True),
    "Probit, two groups": Truth(shift=1, slope=1.5, is_binary=True),
}


def covered(table: pl.DataFrame, truth: object, prefix: str = "") -> float:
    lower, upper = table[f"{prefix}lower", f"{prefix}upper"].to_numpy().T
    return float(np.mean((lower <= np.asarray(truth)) & (np.asarray(truth) <= upper)))


def predicted(fit: partita.Fit, rows: pl.DataFrame, rng: Generator) -> float:
    """The share of responses in their central 90%. Ties are broken at random, since an interval
    that ends on a tied value must hold more than it says."""
    y, (lower, upper) = rows["y"].to_numpy(), fit.quantiles(rows, [0.05, 0.95]).T
    is_inside = (lower < y) & (y < upper)
    is_end = (y == lower) | (y == upper)
    for value in np.unique(y[is_end]):
        tied = np.flatnonzero(is_end & (y == value))
        beyond = rng.uniform(*fit.survival(rows[tied], [value, value - 1e-6]).T)
        is_inside[tied] = np.abs(beyond - 0.5) < 0.45
    return float(is_inside.mean())


def one_set(truth: Truth, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    has_subjects, is_censored = truth.visits > 1, np.isfinite(truth.censoring)
    rows = truth.simulate(rng, ROWS_FITTED // truth.visits, truth.visits + has_subjects)
    is_later = has_subjects & pl.col("id").is_last_distinct()
    data, new = rows.filter(~is_later), truth.simulate(rng, ROWS_NEW, 1).drop("id")
    data = data.with_columns(b=pl.when(pl.Series(rng.random(len(data)) >= truth.missing)).then("b"))
    if is_censored:
        ends = pl.Series(rng.uniform(0, 2 * truth.censoring, len(data)))
        data = data.with_columns(alive=data["y"] > ends, y=pl.min_horizontal("y", ends))
    model = partita.PPMx(
        response="y",
        covariates=["a", "b"],
        shared=["arm"],
        likelihood=partita.Probit() if truth.is_binary else None,
        subject="id" if has_subjects else None,
        censored="alive" if is_censored else None,
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", partita.ConvergenceWarning)
        fit = model.fit(data, seed=seed, **RUN)

    partition, arms = fit.partition(), [new.with_columns(arm=arm) for arm in (1, 0)]
    difference = np.mean(truth.mean(arms[0]) - truth.mean(arms[1]))
    found = {
        "Split": partition.max() > 0,
        "Named": fit.posterior.answer(partition)[0].startswith("There are"),
        "Over 5%": np.mean(partition > 0) > 0.05,
        "Trend": fit.posterior.problem.surface is not None,
        "Mean": covered(fit.predict(new), truth.mean(new), "mean_"),
        "Shared": covered(fit.coefficients(), EFFECT),
        "Contrast": covered(fit.contrast(*arms, average=True), difference),
        "Warned": any(each.category is partita.ConvergenceWarning for each in caught),
    }
    if truth.shift:
        found["Found"] = adjusted_rand_score(data["group"], partition) >= FOUND
    if not found["Trend"]:  # Under a trend, clusters have no slopes of their own.
        slope = data["slope"][:: truth.visits].filter(partition == 0).mode().min()
        found["Cluster slope"] = covered(fit.clusters()[0], slope, "beta[b]_")
    if not truth.is_binary:
        found["New response"] = predicted(fit, new, rng)
        holed = new[:5].with_columns(b=pl.lit(None, pl.Float64))
        found["Missing predictor"] = predicted(fit, holed, rng)
    if has_subjects:
        found["Known subject"] = predicted(fit, rows.filter(is_later), rng)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=list(ROWS))
    parser.add_argument("--sets", type=int, default=100)
    options = parser.parse_args()
    print("| Data |", " | ".join(COLUMNS), "|\n|---" + "|--:" * len(COLUMNS) + "|")
    for name in options.rows:
        first = zlib.crc32(name.encode())
        sets = [one_set(ROWS[name], first + at) for at in range(options.sets)]
        columns = ([each[column] for each in sets if column in each] for column in COLUMNS)
        cells = (f"{100 * np.mean(values):.0f}" if values else "" for values in columns)
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
