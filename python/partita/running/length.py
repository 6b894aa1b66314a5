"""How long chains must run, judged by their agreement and never by the clock."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from partita import _core
from partita.arrays import Floats
from partita.running.schedule import Schedule

FIRST_STAGE = 256
"""Iterations. Each later stage doubles the burn-in, and is judged on the half that it adds."""
_AGREEMENT = 1.05
_EFFECTIVE_SHARE = 0.1
"""Thinning aims at this many effective draws for each one kept, in the slowest quantity."""
_MOST_THIN = 16
_MOST_VISITS = 4e7
"""One chain's budget for a thousand draws, in rows times iterations."""


@dataclass(frozen=True)
class Request:
    """A schedule as the user gave it."""

    schedule: Schedule
    chooses_burn_in: bool
    chooses_thin: bool

    @classmethod
    def checked(
        cls, draws: int, burn_in: int | None, thin: int | None, chains: int, seed: int | None
    ) -> Request:
        schedule = Schedule.checked(
            draws,
            FIRST_STAGE if burn_in is None else burn_in,
            1 if thin is None else thin,
            chains,
            seed,
        )
        return cls(schedule, burn_in is None, burn_in is None and thin is None)


def most_thin(rows: int) -> int:
    """The budget, as iterations for each kept draw."""
    return int(np.clip(_MOST_VISITS / (1000 * rows), 1, _MOST_THIN))


def stages(rows: int) -> Iterator[int]:
    """The lengths at which the burn-in may end. The last is about half of the longest run."""
    length = FIRST_STAGE
    while length <= 512 * most_thin(rows):
        yield length
        length *= 2


def judge(traces: Floats, rows: int) -> tuple[bool, int]:
    """Whether chains with these traces (quantities, chains, iterations) agree, and their thin."""
    r_hats, sizes = np.array(_core.diagnose(np.ascontiguousarray(traces), 1)).T
    iterations_per_draw = traces[0].size / np.fmin.reduce(sizes, initial=traces[0].size)
    thin = min(math.ceil(_EFFECTIVE_SHARE * iterations_per_draw), most_thin(rows))
    return not (r_hats > _AGREEMENT).any(), thin
