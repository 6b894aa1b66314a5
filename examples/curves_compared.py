"""Three Dirichlet process mixtures of lines on two curves: the three most probable partitions
under each, its fitted curve, and its error. The last row is the restricted model's default.

Usage: python examples/curves_compared.py [FOLDER FOR THE FIGURES]
"""

import sys
from pathlib import Path

import numpy as np
import partita
from matplotlib.figure import Figure

CURVES = {
    "quadratic": (partita.datasets.quadratic().sort("x"), 1.0),
    "x_sin_x": (partita.datasets.x_sin_x().sort("x"), 0.25),
}


def models(noise):
    """The first three share one prior, so they differ only in how x steers the partition."""
    prior = partita.NormalInverseGamma(mean=0, cov=[100 / noise**2, 25 / noise**2], a=2, b=noise**2)
    shared = {"response": "y", "alpha": 1, "likelihood": partita.Gaussian(prior)}
    return {
        "DPM": partita.DPM(predictors=["x"], **shared),
        "Joint DPM": partita.JointDPM(predictors=["x"], **shared),
        "Restricted DPM": partita.RestrictedDPM(x="x", degree=1, **shared),
        "Restricted DPM, default": partita.RestrictedDPM(response="y", x="x"),
    }


def draw(axes, name, fit, data):
    """Fills one row of the figure, and returns its line of the table."""
    x, top = data["x"], fit.top_partitions(3)
    for ax, (probability, k, labels) in zip(axes, top.iter_rows(), strict=False):
        ax.scatter(x, data["y"], c=np.mod(labels, 10), cmap="tab10", vmin=0, vmax=9, s=8)
        ax.set_title(f"{k} clusters, probability {probability:.2g}", fontsize=10)
    fitted = fit.predict(data)
    error = ((fitted["mean"] - data["mean"]) ** 2).mean() ** 0.5
    axes[3].fill_between(x, fitted["mean_lower"], fitted["mean_upper"], alpha=0.25)
    axes[3].plot(x, fitted["mean"], label="fitted")
    axes[3].plot(x, data["mean"], "k--", linewidth=1, label="true")
    axes[3].set(ylim=axes[0].get_ylim())
    axes[3].set_title(f"RMSE {error:.3f}", fontsize=10)
    axes[0].set_ylabel(name)
    return f"  {name:<24} RMSE {error:6.3f}   " + "  ".join(f"{p:.1e}" for p in top["probability"])


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for curve, (data, noise) in CURVES.items():
        print(f"{curve}: error to the true curve, and the three most probable partitions")
        figure = Figure(figsize=(13, 10), layout="constrained")
        rows = figure.subplots(4, 4, sharex=True)
        for axes, (name, model) in zip(rows, models(noise).items(), strict=True):
            print(draw(axes, name, model.fit(data, seed=1), data))
        rows[0, 3].legend()
        figure.savefig(folder / f"{curve}.png", dpi=90)
    print(f"The figures are in {folder}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "figures"))
