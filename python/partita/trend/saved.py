"""Checks a saved trend before anything is built from it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from partita.arrays import Floats
from partita.data.columns import Column
from partita.errors import DataError
from partita.trend.parameters import LARGEST
from partita.trend.training import MOST_PER_SUBJECT


def check_saved(
    plain: Mapping[str, Any], saved: Mapping[str, Floats]
) -> tuple[list[Column], dict[str, Floats]]:
    """The columns and arrays, or a `DataError` that names what is wrong."""
    try:
        columns = [Column.from_plain(column) for column in plain["columns"]]
        _require(isinstance(plain["unit_noise"], bool), "unit_noise", "must be true or false")
        (n, q), (processes, size) = np.shape(saved["shared"]), np.shape(saved["parameters"])
        shapes = {
            "values": (n, len(columns)),
            "shared": (n, q),
            "subjects": (n,),
            "parameters": (processes, size),
            "sites": (processes, n, 2),
            "effects": (processes, q),
            "left_out": (n, q + 2),
            "scores": (n, 2),
            "means": (n, 2),
            "gain": (2,),
            "importance": (len(columns),),
        }
        arrays = {name: np.asarray(saved[name], float) for name in shapes}
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise DataError(f"the saved trend is damaged: {error!r}") from error
    _require(n >= 2 and processes >= 1 and bool(columns), "sites", "is empty")
    for name, array in arrays.items():
        _require(array.shape == shapes[name], name, "has the wrong shape")
        finite = ~np.isinf(array) if name == "values" else np.isfinite(array)
        _require(finite.all(), name, "is not finite")
    subjects = arrays["subjects"]
    in_order = subjects[0] == 0 and np.isin(np.diff(subjects), (0, 1)).all()
    for name, holds in {
        "subjects": in_order and np.bincount(subjects.astype(int)).max() <= MOST_PER_SUBJECT,
        "values": not np.isnan(arrays["values"]).all(axis=0).any(),
        "parameters": (np.abs(arrays["parameters"]) <= LARGEST).all(),
        "sites": (arrays["sites"][:, :, 1] > 0).all(),
        "left_out": (arrays["left_out"][:, -1] >= 0).all(),
        "importance": (arrays["importance"] >= 0).all(),
    }.items():
        _require(holds, name, "is out of range")
    return columns, arrays


def _require(holds: bool | np.bool_, name: str, problem: str) -> None:
    if not holds:
        raise DataError(f"the saved trend is damaged: {name!r} {problem}")
