"""How often default gap-time fits find subgroups, and how often their 90% intervals hold.

`python benches/gap_calibration.py [--sets 100] [ROW ...]` prints the table of docs/accuracy.md.
Each set has 80 subjects, who enter over 120 days and are followed to day 365. The chains are
shorter than the default's, to keep it quick; the table says how many fits warned of that.
"""

import argparse
import warnings
from dataclasses import dataclass

import numpy as np
import partita
import polars as pl

SUBJECTS, NEWCOMERS, MOST_GAPS = 80, 10, 60
END, WINDOW, EFFECT = 365.0, 120.0, 0.3
RUN = {"draws": 150, "burn_in": 200, "chains": 2, "threads": 1, "progress": False}
MODEL = partita.GapTimes(
    subject="id", time="day", end="end", covariates=["age", "spend"], shared=["treated"]
)


@dataclass(frozen=True)
class Truth:
    stopping: float = 0.0
    frailty: float = 0.0
    """The standard deviation of the subjects' own mean log gaps."""
    is_weibull: bool = False
    separation: float = 0.0
    """Between two groups' mean log gaps. The slower group is older."""

    def simulate(self, rng: np.random.Generator, count: int) -> tuple[pl.DataFrame, np.ndarray]:
        """The subjects, and the days of their events, which are infinite once they stop."""
        group, treated = rng.integers(0, 2, (2, count))
        subjects = {
            "id": np.arange(count),
            "age": rng.normal(40 + 15 * group * bool(self.separation), 7),
            "spend": rng.lognormal(3, 1, count),
            "treated": treated,
        }
        shape = count, MOST_GAPS
        noise = rng.weibull(2, shape) if self.is_weibull else rng.lognormal(0, 0.4, shape)
        own = 3.4 + EFFECT * treated + self.separation * group + rng.normal(0, self.frailty, count)
        gaps = np.where(rng.random(shape) < self.stopping, np.inf, np.exp(own)[:, None] * noise)
        return pl.DataFrame(subjects), np.column_stack([rng.uniform(0, 120, count), gaps]).cumsum(1)


ROWS = {
    "alike": Truth(),
    "stopping": Truth(stopping=0.1),
    "own pace": Truth(frailty=0.3),
    "Weibull, stopping": Truth(stopping=0.1, is_weibull=True),
    "two groups": Truth(separation=1.0),
    "two groups, stopping": Truth(stopping=0.1, separation=1.0),
}


def covered(table: pl.DataFrame, truth: np.ndarray) -> float:
    """Over the truths that exist: a subject who has stopped has no next gap."""
    lower, upper = table["lower", "upper"].to_numpy().T
    return float(((lower <= truth) & (truth <= upper))[np.isfinite(truth)].mean())


def one_set(truth: Truth, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    subjects, days = truth.simulate(rng, SUBJECTS)
    data = subjects[np.nonzero(days <= END)[0]].with_columns(day=days[days <= END], end=END)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", partita.ConvergenceWarning)
        fit = MODEL.fit(data, seed=seed, **RUN)
    rows, seen = np.arange(SUBJECTS), (days <= END).sum(axis=1)
    next_gaps = days[rows, seen] - days[rows, seen - 1]
    returning = np.flatnonzero(np.isfinite(next_gaps))[:NEWCOMERS]
    newcomers, their_days = truth.simulate(rng, NEWCOMERS)
    coming = ((days > END) & (days <= END + WINDOW)).sum()
    return {
        "split": float(fit.partition().max() > 0),
        "effect": covered(fit.coefficients(), np.array([EFFECT])),
        "next gap": covered(fit.next_gap(returning.tolist()), next_gaps[returning]),
        "first gap": covered(
            fit.predict(newcomers.drop("id")), their_days[:, 1] - their_days[:, 0]
        ),
        "total events": covered(fit.expected_events(WINDOW), np.array([coming])),
        "warned": float(bool(caught)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=list(ROWS))
    parser.add_argument("--sets", type=int, default=100)
    options = parser.parse_args()
    for name in options.rows:
        first = 10_000 * list(ROWS).index(name)
        shares = pl.DataFrame(
            [one_set(ROWS[name], first + at) for at in range(options.sets)]
        ).mean()
        print(name, *(f"{column.name} {column[0]:.0%}" for column in shares), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
