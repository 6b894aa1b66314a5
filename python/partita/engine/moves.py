"""Which moves a chain makes. The defaults serve every fit; the rest is for testing them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from partita.errors import ModelError
from partita.models.spec import choice


@dataclass(frozen=True)
class Moves:
    """`bounded=False` computes every weight exactly, which gives the same chain more slowly."""

    gibbs: bool = True
    split_merge: bool = True
    bounded: bool = True
    start: Literal["dispersed", "one", "singletons"] = "dispersed"

    def __post_init__(self) -> None:
        choice("start", self.start, ["dispersed", "one", "singletons"])
        if not (self.gibbs or self.split_merge):
            raise ModelError("a chain needs gibbs or split_merge")
