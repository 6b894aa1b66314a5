"""Which moves a chain makes. The defaults serve every fit; the rest is for testing them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from partita.checks import choice, integer
from partita.errors import ModelError


@dataclass(frozen=True)
class Moves:
    """`bounded=False` computes every weight exactly, which gives the same chain more slowly.

    `held_from` overrides the least size from which a sweep may hold a cluster's parameters.
    """

    gibbs: bool = True
    split_merge: bool = True
    bounded: bool = True
    held_from: int | None = None
    start: Literal["dispersed", "one", "singletons"] = "dispersed"

    def __post_init__(self) -> None:
        choice("start", self.start, ["dispersed", "one", "singletons"])
        if self.held_from is not None:
            integer("held_from", self.held_from, least=2, most=2**31)
        if not (self.gibbs or self.split_merge):
            raise ModelError("a chain needs gibbs or split_merge")
