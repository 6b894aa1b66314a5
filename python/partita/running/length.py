"""How long chains must run, judged by their agreement and never by the clock.

A short burn-in shows whether the chains need costlier moves, and is followed by a run of
`JUDGED_DRAWS`. If the chains disagree on it, that run becomes part of the burn-in, and the next is
thinned as much as it has shown to be needed.
"""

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
_MOST_LAG = 32
"""Over the gain of costlier moves, the sweeps for each effective draw from which they are used."""
_SUBJECTS_PER_PART, _MOST_PARTS = 50_000, 13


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


def sweep_parts(subjects: int) -> int:
    """The opposite of thinning: a large table's sweep is spread over several draws, since a
    hundred sweeps can give the effective draws that a run needs.

    It is odd, so that each subject meets both of any two kinds of sweep that alternate.
    """
    return min(subjects // _SUBJECTS_PER_PART | 1, _MOST_PARTS)


def _diagnosed(traces: Floats) -> tuple[Floats, float]:
    """Each quantity's R-hat, and the least effective draws for each chain."""
    r_hats, sizes = np.array(_core.diagnose(np.ascontiguousarray(traces), 1)).T
    return r_hats, np.fmin.reduce(sizes, initial=traces[0].size) / traces.shape[1]


def crawls(traces: Floats, parts: int, gain: float) -> bool:
    """`traces` are (quantities, chains, draws) from the burn-in."""
    return bool(gain * traces.shape[2] > _MOST_LAG * parts * _diagnosed(traces)[1])


def longer(
    request: Request, schedule: Schedule, traces: Floats, rows: float, speed_up: float = 1.0
) -> Schedule | None:
    """The next schedule to try, given this one's traces, if any is needed. `speed_up` is how much
    faster its moves are expected to mix."""
    r_hats, effective = _diagnosed(traces)
    if effective >= _ENOUGH and not (r_hats > _AGREEMENT).any():
        return None
    most = int(np.clip(_MOST_VISITS / (JUDGED_DRAWS * rows * request.row_cost), 1, _MOST_THIN))
    most = most if request.chooses_thin else schedule.thin
    is_first = schedule.burn_in == FIRST_BURN_IN
    if schedule.thin >= most and not (is_first and rows <= _MOST_ROWS_TO_REPEAT):
        return None
    thin = min(math.ceil(schedule.thin * np.clip(_AIM / effective, 2, 4) / speed_up), most)
    return dataclasses.replace(
        schedule, burn_in=schedule.burn_in + JUDGED_DRAWS * schedule.thin, thin=thin
    )
