"""The probability of a diagnosis along one measurement, on a simulated look-alike of a study of
Alzheimer's disease. Risk rises with asymmetry either way, which a single probit line cannot show.

Usage: python examples/curves_alzheimers.py [FOLDER FOR THE FIGURE]
"""

import sys
from pathlib import Path

import numpy as np
import partita
from matplotlib.figure import Figure

COLUMNS = {"response": "diagnosis", "x": "ratio", "likelihood": partita.Probit()}


def log_loss(fit, data):
    risk = fit.predict(data)["mean"].to_numpy()
    return -np.log(np.where(data["diagnosis"] == "disease", risk, 1 - risk)).mean()


def main(folder):
    data, fresh = partita.datasets.alzheimers(), partita.datasets.alzheimers(2000, seed=1)
    fit = partita.RestrictedDPM(**COLUMNS).fit(data, seed=1)
    line = partita.RestrictedDPM(**COLUMNS, degree=1, alpha=1e-12).fit(data, seed=1)
    print(fit.summary())
    print(
        f"\nLog loss on new subjects: {log_loss(fit, fresh):.3f}; "
        f"one line: {log_loss(line, fresh):.3f}"
    )

    figure = Figure(figsize=(7, 4.5), layout="constrained")
    ax, truth = fit.plot.curve(ax=figure.subplots()), data.sort("ratio")
    ax.plot(truth["ratio"], truth["risk"], "k--", linewidth=1, label="true risk")
    ax.legend()
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / "alzheimers.png", dpi=110)
    print(f"The figure is in {folder}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "figures"))
