"""Saved fits of earlier formats, as the present one holds them."""

import json
from typing import Any

import numpy as np

from partita.parts.measured import Measured
from partita.parts.responses import Levels, Response
from partita.parts.spec import to_plain
from partita.results.posterior import Saved


def from_format_1(saved: Saved, is_gap: bool) -> Saved:
    """Such a fit was never nested, had exact responses, and filled predictors by least squares."""
    values, old = saved.values, saved.arrays
    encoding, settings = dict(values["encoding"]), dict(values["settings"])
    regression, response = dict(settings.pop("likelihood")), _response(encoding["response"], is_gap)
    family = regression["family"] if isinstance(regression["family"], str) else "ordinal"
    regression |= {"family": {family: response.settings()}, "effect_scales": []}
    if regression["hierarchy"] is not None:
        added = {"least_intercept_spread": 0.0, "scale_shape": 1.0}
        regression["hierarchy"] = regression["hierarchy"] | added
    settings |= {"response": {"regression": regression}, "nesting_mass": None, "watched": []}
    settings["cohesion"] = _without_classes(settings["cohesion"])
    encoding |= {
        "response": to_plain(response),
        "regressors": encoding["fill"],
        "effects": [],
        "imputes": False,
    }

    arrays, states, none = {"labels": old["labels"]}, [], np.empty(0, np.uint32)
    names, widths = zip(*values["layout"], strict=True)
    for index, text in enumerate(values["checkpoints"]):
        checkpoint, counts = json.loads(text), old[f"clusters_{index}"]
        unknowns = np.split(
            old[f"globals_{index}"].reshape(len(counts), -1), np.cumsum(widths)[:-1], axis=1
        )
        draws = dict(zip(names, unknowns, strict=True)) | {
            "parameters": old[f"parameters_{index}"].reshape(int(counts.sum()), -1)
        }
        draws = {name: array for name, array in draws.items() if array.size and name != "shrinkage"}
        draws |= {
            "clusters": counts,
            "patches": counts,
            "cluster_of": none,
            "log_likelihood": old[f"log_likelihood_{index}"],
            "predictions": np.empty((len(counts), 0)),
        }
        last = checkpoint["globals"] | {"parameters": checkpoint["parameters"]}
        last = {name: np.array(numbers) for name, numbers in last.items() if numbers}
        last |= {"labels": old[f"checkpoint_{index}"], "cluster_of": none}
        arrays |= {f"draws/{index}/{name}": array for name, array in draws.items()}
        arrays |= {f"state/{index}/{name}": array for name, array in last.items()}
        states.append({"iteration": checkpoint["iteration"], "stream": checkpoint["stream"]["s"]})
    return Saved(
        values | {"encoding": encoding, "settings": settings, "states": states, "early": 0}, arrays
    )


def _response(old: dict[str, Any], is_gap: bool) -> Response:
    if old["levels"]:
        return Levels(old["name"], old["levels"], shows_each=len(old["levels"]) > 2)
    # The range was not kept, and three deviations stand in for it.
    span = np.exp(old["centre"] + old["scale"] * np.array([-3, 3])).tolist() if is_gap else [0, 0]
    return Measured(old["name"], old["centre"], old["scale"], is_gap, (span[0], span[1]))


def _without_classes(plain: Any) -> Any:
    if not isinstance(plain, dict):
        return plain
    return {name: _without_classes(value) for name, value in plain.items() if name != "class"}
