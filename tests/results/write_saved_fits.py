"""Writes a small saved fit of each model, with its answers, for test_compatibility.py.

Run it once for a release: `PYTHONPATH=tests python -m results.write_saved_fits`. It writes to a
folder named after the version. The folders of published releases must never change.
"""

import json
from pathlib import Path

import partita
from results.fits import CASES

FOLDER = Path(__file__).with_name("saved")


def answers(fit):
    """What a later release must still get from the same file."""
    roles = fit.posterior.roles
    new = fit.posterior.data.head(3).drop(roles.subject or [])  # Predicted as new subjects.
    predictions = fit.predict(new)
    centre = "median" if "median" in predictions else "mean"
    return {
        "labels": fit.labels[:, -1].tolist(),
        "k": fit.traces()["k"].tolist(),
        "log_likelihood": fit.traces()["log_likelihood"].tolist(),
        "coefficients": fit.coefficients()["mean"].to_list(),
        "predictions": predictions.select(centre, "lower", "upper").rows(),
        "lpml": fit.loo().lpml,
    }


def main():
    folder = FOLDER / partita.__version__
    folder.mkdir(parents=True, exist_ok=True)
    expected = {}
    for name, case in CASES.items():
        fit = case.fit(draws=5)
        fit.save(folder / f"{name}.partita")
        expected[name] = answers(fit)
    lines = (f"{json.dumps(name)}: {json.dumps(values)}" for name, values in expected.items())
    (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
