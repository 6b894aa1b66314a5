"""Checks of arguments, whose errors name the argument."""

import difflib
import math
import numbers
from collections.abc import Iterable, Sequence

import numpy as np

from partita.errors import ModelError


def flag(argument: str, value: object) -> bool:
    """`value`, which must be True or False."""
    if not isinstance(value, bool | np.bool_):
        raise ModelError(f"{argument} must be True or False, not {value!r}")
    return bool(value)


def number(
    argument: str,
    value: object,
    *,
    above: float = -math.inf,
    least: float = -math.inf,
    below: float = math.inf,
) -> float:
    """`value` as a finite float within the limits."""
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    result = float(value) if real else math.nan  # type: ignore[arg-type]
    if above < result < below and result >= least:
        return result
    limits = [("above", above), ("at least", least), ("below", below)]
    wanted = " and ".join(f"{word} {limit:g}" for word, limit in limits if math.isfinite(limit))
    raise ModelError(f"{argument} must be a finite number {wanted}".rstrip() + f", not {value!r}")


def integer(argument: str, value: object, *, least: int, most: int = 2**63 - 1) -> int:
    """`value` as an int from `least` to `most`."""
    whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if whole and least <= (result := int(value)) <= most:  # type: ignore[call-overload]
        return int(result)
    raise ModelError(f"{argument} must be a whole number from {least} to {most}, not {value!r}")


def choice(argument: str, value: object, options: Iterable[str]) -> str:
    """`value`, which must be one of `options`."""
    known = list(options)
    if isinstance(value, str) and value in known:
        return value
    near = difflib.get_close_matches(str(value).lower(), known, n=1)
    hint = f"; did you mean {near[0]!r}?" if near else ""
    raise ModelError(f"{argument} must be one of {known}, not {value!r}{hint}")


def part(argument: str, value: object, *kinds: type, optional: bool = True) -> None:
    """Checks that `value` is an instance of one of `kinds`."""
    if not (isinstance(value, kinds) or (optional and value is None)):
        wanted = " or ".join(f"{kind.__name__}(...)" for kind in kinds)
        raise ModelError(f"{argument} must be {wanted}, not {value!r}")


def column_name(argument: str, value: object) -> str:
    """`value`, which must name one column."""
    if not isinstance(value, str) or not value:
        raise ModelError(f"{argument} must be the name of a column, not {value!r}")
    return str(value)


def column_names(argument: str, value: Sequence[str]) -> tuple[str, ...]:
    """`value` as distinct column names; one name alone counts as a list of one."""
    listed = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    names = tuple(column_name(argument, name) for name in listed)
    for position, name in enumerate(names):
        if name in names[:position]:
            raise ModelError(f"{argument} lists {name!r} twice")
    return names
