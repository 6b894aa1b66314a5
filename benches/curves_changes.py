"""How well the default curve finds changes, and forecasts, under the noise that real series have.

Usage: python benches/curves_changes.py [SERIES PER CELL] [SEED]

Each series has 50 to 600 values, a flat, straight or curved trend, and none or up to three steps
and kinks. Covering and F1 are
those of van den Burg and Williams (2020), with a margin of 5. Seed 0 chose the defaults.
"""

import sys
from itertools import pairwise

import numpy as np
import partita
from scipy.signal import lfilter

AHEAD = 0.1


def autoregressive(shocks, *roots):
    for root in roots:
        shocks = lfilter([1], [1, -root], shocks)
    return shocks


def volatile(random, n):
    return random.normal(size=n) * np.exp(0.2 * autoregressive(random.normal(size=n), 0.95))


def seasonal(random, n):
    period = random.choice([4, 7, 12])
    return np.resize(random.normal(size=period), n)


def spent(random, n):
    """A stock that is drawn down in small amounts, and topped up now and then."""
    top_ups = (random.random(n) < 0.04) * random.uniform(10, 25, n)
    return autoregressive(top_ups - random.exponential(1, n) * (random.random(n) < 0.7), 0.95)


NOISES = {
    "independent": lambda r, n: r.normal(size=n),
    "heavy tails": lambda r, n: r.standard_t(3, n),
    "spikes": lambda r, n: r.normal(size=n) + 10 * (r.random(n) < 0.015),
    "rounded": lambda r, n: r.normal(0, 0.5, n).round(),
    "mostly zero": lambda r, n: (r.random(n) < 0.3) * r.exponential(1, n),
    "AR(0.5)": lambda r, n: autoregressive(r.normal(size=n), 0.5),
    "AR(0.9)": lambda r, n: autoregressive(r.normal(size=n), 0.9),
    "season and AR": lambda r, n: 2 * seasonal(r, n) + autoregressive(r.normal(size=n), 0.7),
    "random walk": lambda r, n: autoregressive(r.normal(size=n), 1),
    "heavy walk": lambda r, n: autoregressive(r.standard_t(3, n), 0.98),
    "volatile walk": lambda r, n: autoregressive(volatile(r, n), 0.98),
    "smooth walk": lambda r, n: autoregressive(volatile(r, n), 0.95, 0.8),
    "topped up": spent,
}


def series(noise, changes, random):
    """The values, with a tenth more to forecast, and the places of the changes."""
    n = int(np.exp(random.uniform(np.log(50), np.log(600))))
    time = np.arange(int(n * (1 + AHEAD)))
    y = noise(random, len(time) + 100)[100:]
    trends = [
        0 * time,
        0 * time,
        2 * time / n,
        (time / n) ** 2 + time / n,
        np.sin(4 * time / n) / 2,
    ]
    y = (y - y.mean()) / y.std() + 8 * random.normal() * trends[random.integers(len(trends))]
    marks = (n * (np.arange(changes) + random.uniform(0.6, 1.4, changes)) / (changes + 1)).astype(
        int
    )
    for mark in marks:
        size = random.choice([-1, 1]) * random.uniform(3, 8)
        y += size * (time >= mark) * (1 if random.random() < 0.6 else 8 * (time - mark) / n)
    return y[:n], y[n:], marks.tolist()


def covering(marks, found, n):
    truth, runs = (list(pairwise([0, *at, n])) for at in (marks, found))
    overlaps = [
        (b - a) * max((min(b, d) - max(a, c)) / (max(b, d) - min(a, c)) for c, d in runs)
        for a, b in truth
    ]
    return sum(overlaps) / n


def f1(marks, found):
    """Both sets hold the series' start."""
    matched = 1 + sum(any(abs(at - mark) <= 5 for at in found) for mark in marks)
    return 2 * matched / (len(marks) + len(found) + 2)


def score(noise, changes, seed):
    y, future, marks = series(noise, changes, np.random.default_rng(seed))
    fit = partita.RestrictedDPM("y", "x").fit({"x": np.arange(len(y)), "y": y}, threads=1)
    found = (np.flatnonzero(np.diff(fit.partition().astype(int))) + 1).tolist()
    bands = fit.predict({"x": len(y) + np.arange(len(future))})
    held = np.mean((bands["lower"].to_numpy() <= future) & (future <= bands["upper"].to_numpy()))
    errors = [np.sqrt(np.mean((at - future) ** 2)) for at in (bands["mean"].to_numpy(), y[-1])]
    return (
        covering(marks, found, len(y)),
        f1(marks, found),
        not found,
        held,
        np.log(errors[0] / errors[1]),
    )


def table(repeats, seed):
    """For each noise: the share left whole, covering, F1, coverage and the forecast's error."""
    rows = {}
    for place, (name, noise) in enumerate(NOISES.items()):
        none = np.mean([score(noise, 0, [seed, place, 0, i]) for i in range(repeats)], axis=0)
        some = [score(noise, 1 + i % 3, [seed, place, 1, i]) for i in range(repeats)]
        both = (none + np.mean(some, axis=0)) / 2
        rows[name] = [none[2], *both[:2], *both[3:]]
    rows["Mean"] = np.mean(list(rows.values()), axis=0)
    return {name: [*row[:4], np.exp(row[4])] for name, row in rows.items()}


if __name__ == "__main__":
    repeats, seed = (
        int(argument) for argument in [*sys.argv[1:], *["20", "1"][len(sys.argv) - 1 :]]
    )
    print("| Noise | No change: one run | Covering | F1 | Forecast coverage | RMSE ratio |")
    print("|---|---|---|---|---|---|")
    for name, row in table(repeats, seed).items():
        print(f"| {name} | " + " | ".join(f"{figure:.2f}" for figure in row) + " |")
