"""How long chains must run, judged by their agreement and never by the clock.

A short burn-in is followed by a run of `JUDGED_DRAWS`. If the chains disagree on it, that run
becomes part of the burn-in, and the next is thinned as much as it has shown to be needed.
"""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from partita import _core
from partita.arrays import Floats
from partita.running.schedule import Schedule

FIRST_BURN_IN = 256
JUDGED_DRAWS = 1000
_AGREEMENT, _ENOUGH = 1.03, 40
"""The largest R-hat, and the least effective draws for each chain, with which a run may stand."""
_AIM = 90
"""The effective draws for each chain that thinning aims at."""
_MOST_THIN = 32
_MOST_VISITS = 4e7
"""The budget of one chain's run, in rows times iterations."""
_MOST_ROWS_TO_REPEAT = 200_000


@dataclass(frozen=True)
class Request:
    """A schedule as the user gave it."""

    schedule: Schedule
    chooses_burn_in: bool
    chooses_thin: bool
    row_cost: float = 1.0
    """How many of the budget's visits one row of this model is worth."""

    @classmethod
    def checked(
        cls, draws: int, burn_in: int | None, thin: int | None, chains: int, seed: int | None
    ) -> Request:
        schedule = Schedule.checked(
            draws,
            FIRST_BURN_IN if burn_in is None else burn_in,
            1 if thin is None else thin,
            chains,
            seed,
        )
        return cls(schedule, burn_in is None, burn_in is None and thin is None)


def longer(request: Request, schedule: Schedule, traces: Floats, rows: int) -> Schedule | None:
    """The next schedule to try, given this one's traces (quantities, chains, draws), if any is
    needed."""
    r_hats, sizes = np.array(_core.diagnose(np.ascontiguousarray(traces), 1)).T
    effective = np.fmin.reduce(sizes, initial=traces[0].size) / schedule.chains
    if effective >= _ENOUGH and not (r_hats > _AGREEMENT).any():
        return None
    most = int(np.clip(_MOST_VISITS / (JUDGED_DRAWS * rows * request.row_cost), 1, _MOST_THIN))
    most = most if request.chooses_thin else schedule.thin
    is_first = schedule.burn_in == FIRST_BURN_IN
    if schedule.thin >= most and not (is_first and rows <= _MOST_ROWS_TO_REPEAT):
        return None
    thin = min(math.ceil(schedule.thin * np.clip(_AIM / effective, 2, 4)), most)
    return dataclasses.replace(
        schedule, burn_in=schedule.burn_in + JUDGED_DRAWS * schedule.thin, thin=thin
    )
