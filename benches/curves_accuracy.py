"""The default curve against SciPy's smoothing spline, whose smoothness is chosen by GCV.

Usage: python benches/curves_accuracy.py [DATA SETS PER CELL]

Each figure is the ratio of mean RMSEs to the true curve, at the fitted x.
"""

import sys

import numpy as np
import partita
from numpy import pi, sign, sin
from scipy.interpolate import make_smoothing_spline
from scipy.stats import gmean, norm


def blocks(t):
    places = [0.1, 0.13, 0.15, 0.23, 0.25, 0.4, 0.44, 0.65, 0.76, 0.78, 0.81]
    return (t[:, None] > places) @ [4, -5, 3, -4, 5, -4.2, 2.1, 4.3, -3.1, 2.1, -4.2]


# Each curve is on (0, 1), with the deviation of its noise. The defaults were chosen on TUNED.
TUNED = {
    "smooth": {
        "x²": (lambda t: (10 * t - 5) ** 2, 1),
        "x sin x": (lambda t: (4 * t - 2) * pi * sin((4 * t - 2) * pi), 0.25),
        "four waves": (lambda t: sin(8 * pi * t), 0.3),
        "faint wave": (lambda t: sin(3 * pi * t), 1),
        "wave and bump": (lambda t: sin(4 * t - 2) + 2 * np.exp(-7.5 * (4 * t - 2) ** 2), 0.3),
        "Runge": (lambda t: 1 / (1 + 25 * (2 * t - 1) ** 2), 0.05),
    },
    "rough": {
        "steps and a kink": (
            lambda t: np.select([t < 0.2, t < 0.45, t < 0.7], [0, 2, 0.5], 5 * t - 3),
            0.2,
        ),
        "HeaviSine": (lambda t: 4 * sin(4 * pi * t) - sign(t - 0.3) - sign(0.72 - t), 0.5),
        "V": (lambda t: 4 * abs(t - 0.4), 0.2),
        "Doppler": (lambda t: np.sqrt(t * (1 - t)) * sin(2.1 * pi / (t + 0.05)), 0.07),
    },
}
HELD_OUT = {
    "smooth": {
        "logistic": (lambda t: 1 / (1 + np.exp(-15 * (t - 0.45))), 0.1),
        "damped wave": (lambda t: np.exp(-3 * t) * np.cos(5 * pi * t), 0.1),
        "two peaks": (lambda t: norm.pdf(t, 0.3, 0.07) + norm.pdf(t, 0.7, 0.12), 0.5),
        "logarithm": (lambda t: np.log1p(20 * t), 0.2),
    },
    "rough": {
        "Blocks": (blocks, 0.4),
        "sawtooth": (lambda t: 3.5 * t % 1, 0.1),
        "hockey stick": (lambda t: 5 * np.maximum(t - 0.6, 0), 0.15),
        "broken parabola": (lambda t: 4 * t**2 - 1.5 * (t > 0.55), 0.2),
    },
}
SIZES = (100, 1000)


def compare(curve, noise, n, seed):
    """Our RMSE, the spline's, and the chance that our 90% band holds a new response."""
    random = np.random.default_rng([seed, n])
    t = (np.arange(n) + random.uniform(0.1, 0.9, n)) / n
    truth = curve(t)
    # SciPy's search for the smoothness has fixed limits, which suit x on this scale.
    data = {"x": 20 * t, "y": random.normal(truth, noise)}
    ours = partita.RestrictedDPM("y", "x").fit(data, threads=1).predict(data)
    spline = make_smoothing_spline(data["x"], data["y"])(data["x"])
    errors = [np.sqrt(np.mean((fit - truth) ** 2)) for fit in (ours["mean"].to_numpy(), spline)]
    lower, upper = norm.cdf(ours["lower", "upper"].to_numpy().T, truth, noise)
    return *errors, np.mean(upper - lower)


def report(title, groups, repeats):
    print(f"\n| {title} | " + " | ".join(f"n = {n:,}" for n in SIZES) + " |\n|---|---|---|")
    ratios, coverages = [], []
    for kind, curves in groups.items():
        for name, (curve, noise) in curves.items():
            cells = [[compare(curve, noise, n, seed) for seed in range(repeats)] for n in SIZES]
            ours, spline, coverage = np.mean(cells, axis=1).T
            ratios.append(ours / spline)
            coverages.append(coverage)
            print(f"| {name} ({kind}) | " + " | ".join(f"{r:.2f}" for r in ratios[-1]) + " |")
    print("| Geometric mean | " + " | ".join(f"{r:.2f}" for r in gmean(ratios)) + " |")
    print(
        f"\nOver both sizes {gmean(ratios, axis=None):.3f}; largest {np.max(ratios):.2f}. The 90% "
        f"bands cover {np.mean(coverages):.1%} "
        f"({np.min(coverages):.1%} to {np.max(coverages):.1%})."
    )


if __name__ == "__main__":
    repeats = int(sys.argv[1]) if len(sys.argv) > 1 else 10
    report("Held-out curves", HELD_OUT, repeats)
    report("Tuning curves", TUNED, repeats)
