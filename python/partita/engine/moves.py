"""Which moves a chain makes. The defaults serve every fit; the rest is for testing them."""

from dataclasses import dataclass
from typing import Literal

from partita.checks import choice, integer, number
from partita.errors import ModelError


@dataclass(frozen=True)
class Moves:
    """Switches for the sampler's moves.

    Parameters
    ----------
    gibbs, split_merge : Moving one subject at a time; splitting and merging patches.
    bounded : False computes every weight exactly, which gives the same chain more slowly.
    held_from : Overrides the least size from which a sweep may hold a cluster's parameters.
    start : The partition from which each chain starts.
    patch_gibbs, cluster_split_merge : In a nested model, moving one patch at a time; splitting and
        merging clusters.
    reuse : Overrides the number of turns for which a new cluster's proposed parameters are kept.
    reallocation, effort : The shares of a sweep's visits that may go to reallocating two patches
        afresh, and to splits and merges.
    unlabelled, least_weight : With no similarity, each cluster's attempts in an iteration at moves
        that sum the labels out, and the least weight, in subjects, with which it takes part.
    sweep_parts : The iterations over which one sweep is spread.
    """

    gibbs: bool = True
    split_merge: bool = True
    bounded: bool = True
    held_from: int | None = None
    start: Literal["dispersed", "many", "one", "singletons"] = "dispersed"
    patch_gibbs: bool = True
    cluster_split_merge: bool = True
    reuse: int | None = None
    reallocation: float = 0.0
    effort: float | None = None
    unlabelled: int = 0
    least_weight: float = 3.0
    sweep_parts: int = 1

    def __post_init__(self) -> None:
        choice("start", self.start, ["dispersed", "many", "one", "singletons"])
        if self.held_from is not None:
            integer("held_from", self.held_from, least=2, most=2**31)
        if self.reuse is not None:
            integer("reuse", self.reuse, least=1, most=16)
        number("reallocation", self.reallocation, least=0, below=10)
        number("effort", 0 if self.effort is None else self.effort, least=0, below=10)
        integer("unlabelled", self.unlabelled, least=0, most=10_000)
        number("least_weight", self.least_weight, above=0)
        integer("sweep_parts", self.sweep_parts, least=1, most=99)
        if not (self.gibbs or self.split_merge):
            raise ModelError("a chain needs gibbs or split_merge")
