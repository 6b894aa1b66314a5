"""What a `Mixture`'s summary says in sentences."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from partita.arrays import Integers
from partita.data.scales import name_wild
from partita.joint.encoding import Encoding
from partita.joint.prior import COHESION

_MOST_LISTED = 8
_IMPORTANT = 0.1


def answer(law: pl.DataFrame, partition: Integers, relevance: pl.DataFrame) -> list[str]:
    """How many clusters there are, and in which columns they differ."""
    sizes, several = np.bincount(partition), law.filter(pl.col("k") > 1)["probability"].sum()
    chance = f"The probability of more than one is {several:.0%}."
    if len(sizes) == 1:
        return [f"One cluster describes the table. {chance}"]
    found = f"There are {len(sizes):,} clusters, of {_listed([f'{n:,}' for n in sizes])} rows."
    names = relevance.filter(pl.col("importance") >= _IMPORTANT)["covariate"].head(4)
    differences = [f"They differ most in {_listed(list(map(repr, names)))}."] if len(names) else []
    return [f"{found} {chance}", *differences]


def notes(model: Any, data: pl.DataFrame, encoding: Encoding) -> Iterator[str]:
    """The defaults that were chosen, and how the columns were read."""
    if model.cohesion is None:
        yield f"The cohesion is {COHESION}."
    if missing := sum(data.null_count().row(0)):
        yield f"Missing values are integrated out: {missing:,} of them."
    settings = {each.column.name: each.settings for each in encoding.numeric}
    kinds = {
        "Left out as constant": [name for name in data.columns if name not in encoding.names],
        "Read as rounded": [name for name, own in settings.items() if own["step"]],
        "Read as piled at a floor or a ceiling": [
            name for name, own in settings.items() if (own["floor"], own["ceiling"]) != (None, None)
        ],
    }
    for kind, names in kinds.items():
        if names:
            yield f"{kind}: {_listed(list(map(repr, names)))}."
    if wild := name_wild(data, data.columns):
        yield f"Far from all other values (counting from 0): {_listed(wild)}."


def _listed(items: Sequence[str]) -> str:
    if len(items) > _MOST_LISTED:
        return f"{', '.join(items[:_MOST_LISTED])} and {len(items) - _MOST_LISTED:,} more"
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else items[0]
