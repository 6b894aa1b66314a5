"""Checks of the arguments that the methods of `Fit` share."""

import reprlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partita.arrays import Floats, Integers
from partita.checks import number
from partita.errors import ModelError


def level(value: object) -> float:
    """The probability that an interval holds."""
    return number("level", value, above=0, below=1)


def grid(value: ArrayLike) -> Floats:
    """The points at which to evaluate a curve."""
    array = _vector(value)
    if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise ModelError(f"grid must be a list of finite numbers, not {reprlib.repr(value)}")
    return np.ascontiguousarray(array, np.float64)


def probabilities(value: ArrayLike) -> Floats:
    """The probabilities at which to find quantiles."""
    array = _vector(value)
    if array.dtype.kind != "f" or not array.size or not ((array > 0) & (array < 1)).all():
        raise ModelError(
            f"probabilities must be numbers above 0 and below 1, not {reprlib.repr(value)}"
        )
    return np.ascontiguousarray(array, np.float64)


def positions(value: ArrayLike, n: int) -> Integers:
    """Positions of subjects, from whole numbers or from one Boolean per subject."""
    array = _vector(value)
    if array.dtype.kind == "b" and len(array) == n:
        array = np.flatnonzero(array)
    if array.dtype.kind not in "iu" or not array.size or array.min() < 0 or array.max() >= n:
        raise ModelError(
            f"subjects must be one or more positions from 0 to {n - 1}, not {reprlib.repr(value)}"
        )
    return array.astype(np.int64)


def identifiers(value: object) -> list[Any] | None:
    """Subjects by their identifiers; one alone counts as a list of one."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(value)
    return None if value is None else [value]


def partition(value: ArrayLike, n: int) -> Integers:
    """A user's own partition, with its labels kept."""
    array = _vector(value)
    whole = array.dtype.kind in "biu" and len(array) == n and 0 <= array.min() <= array.max() < n
    if not (whole and np.bincount(array.astype(np.int64)).all()):
        raise ModelError(
            f"partition must hold {n} whole numbers, one per subject, from 0 with none skipped, "
            f"not {reprlib.repr(value)}; np.unique(labels, return_inverse=True)[1] renumbers labels"
        )
    return array.astype(np.int64)


def _vector(value: ArrayLike) -> NDArray[Any]:
    """`value` with one dimension, or else an array of objects, which no check accepts."""
    try:
        array = np.atleast_1d(value)
    except ValueError:
        return np.empty(0, object)
    return array if array.ndim == 1 else np.empty(0, object)
