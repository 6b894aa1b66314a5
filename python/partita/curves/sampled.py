"""The posterior from reversible jump."""

import dataclasses
import json
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import polars as pl

from partita import _core
from partita.arrays import Integers
from partita.checks import integer
from partita.curves import grids
from partita.curves.draws import Draws
from partita.curves.posterior import CurvePosterior, expected_runs, require_room_for
from partita.curves.problem import Problem
from partita.curves.resolved import Resolved, saved_draws
from partita.errors import ModelError
from partita.parts.spec import Spec
from partita.results.posterior import Saved, Stopped
from partita.running.rounds import rounds
from partita.running.schedule import Schedule
from partita.running.workers import Workers

type Chain = dict[str, Any]
"""Where a chain stands: its runs' `ends` and `coefficients`, and its random `stream`."""


@dataclasses.dataclass(frozen=True)
class Chains:
    """Where the chains stand, and what an iteration does."""

    states: list[Chain]
    proposals: int
    moves: tuple[str, ...] = ("split_merge", "shift", "recut")
    iterations: int = 0

    @classmethod
    def start(cls, problem: Problem, schedule: Schedule, threads: int | None) -> Chains:
        """Starts from draws of a rough recursion or, without one, from 1 to 8 even runs."""
        size = problem.series.size
        if problem.has_recursion:
            rough = grids.rough(problem, threads)
            draws = rough.sample(schedule.seed, schedule.chains, 1, threads)
            starts, proposals = (
                [each["ends"] for each in draws],
                12 * round(expected_runs(rough) + 1),
            )
        else:
            counts = [min(2 ** (chain % 4), size) for chain in range(schedule.chains)]
            starts = [np.arange(1, k + 1) * size // k for k in counts]
            proposals = min(max(size // 8, 24), 600)
        states = [
            _core.CurveModel.start(e.tolist(), schedule.seed, i) for i, e in enumerate(starts)
        ]
        return cls(states, proposals)

    def plan(self, schedule: Schedule) -> str:
        kept = {"burn_in": schedule.burn_in, "thin": schedule.thin}
        return json.dumps({"moves": self.moves, "proposals": self.proposals, **kept})


class Sampled(CurvePosterior):
    """Chains of equal length, which can go on."""

    kind = "restricted-rjmcmc"

    def __init__(
        self,
        resolved: Resolved,
        chains: Chains,
        draws: Draws,
        schedule: Schedule,
        threads: int | None,
    ) -> None:
        super().__init__(resolved, schedule, threads)
        self.chains, self._kept = chains, draws

    @classmethod
    def start(cls, resolved: Resolved, schedule: Schedule, workers: Workers) -> Self:
        chains = Chains.start(resolved.problem, schedule, workers.threads)
        return cls._run(resolved, chains, schedule, workers, [])

    @classmethod
    def _run(
        cls,
        resolved: Resolved,
        chains: Chains,
        schedule: Schedule,
        workers: Workers,
        earlier: list[Draws],
    ) -> Self:
        """Advances the chains until, with each one's `earlier` draws, they fill the schedule."""
        problem = resolved.problem
        require_room_for(schedule, len(chains.states[0]["ends"]) + 1, not problem.has_recursion)
        advance = partial(_advance, problem, chains.plan(schedule))
        stop = schedule.burn_in + schedule.thin * schedule.draws
        # One append a round, so that Ctrl-C cannot part the states from their draws.
        done = [(chains.states, earlier)] if earlier else []

        def so_far() -> Self | None:
            by_chain = zip(*(draws for _, draws in done), strict=True)
            parts = [part for chain in by_chain for part in chain]
            if not (count := sum(len(part.k) for part in parts) // schedule.chains):
                return None
            states = done[-1][0]
            reached = dataclasses.replace(chains, states=states, iterations=states[0]["iteration"])
            filled = dataclasses.replace(schedule, draws=count)
            return cls(resolved, reached, Draws.joined(parts), filled, workers.threads)

        try:
            for finished in rounds(advance, chains.states, chains.iterations, stop, workers):
                done.append(finished)
        except KeyboardInterrupt:
            raise Stopped(so_far()) from None
        whole = so_far()
        assert whole is not None
        return whole

    @property
    def draws(self) -> Draws:
        return self._kept

    @cached_property
    def weights(self) -> _core.CurveRuns:
        return self.problem.core.tally(self.draws)

    def most_probable(self, n: int) -> list[tuple[float, Integers]]:
        return self.draws.most_frequent(n)

    def notes(self) -> list[str]:
        moves = f"{self.chains.proposals:,} proposals an iteration"
        return [f"Route: reversible jump (rjmcmc), with {moves}.", *self.resolved.choices]

    def extend(self, draws: int, workers: Workers) -> Self:
        schedule = dataclasses.replace(self.schedule, draws=self.schedule.draws + draws)
        earlier = self.draws.by_chain(schedule.chains)
        return self._run(self.resolved, self.chains, schedule, workers, earlier)

    def to_saved(self) -> Saved:
        chains = self.chains
        states = [
            {
                name: np.asarray(state[name], object).tolist()
                for name in ("ends", "coefficients", "stream")
            }
            for state in chains.states
        ]
        moves = {"moves": chains.moves, "proposals": chains.proposals}
        return self._saved(chains=states, iterations=chains.iterations, moves=moves)

    @classmethod
    def from_saved(cls, model: Spec, data: pl.DataFrame, schedule: Schedule, saved: Saved) -> Self:
        resolved, values = Resolved.from_saved(model, data, saved), saved.values
        last = schedule.burn_in + schedule.thin * schedule.draws
        size = resolved.problem.series.size
        chains = Chains(
            [_saved_chain(state, size) for state in values["chains"]],
            integer("proposals", values["moves"]["proposals"], least=1, most=12 * size + 600),
            tuple(values["moves"]["moves"]),
            integer("iterations", values["iterations"], least=last, most=last + schedule.thin - 1),
        )
        if len(chains.states) != schedule.chains or not chains.moves:
            raise ModelError("the chains are not those of the schedule")
        # With no iterations to run, this only checks the states and the moves.
        _advance(resolved.problem, chains.plan(schedule), chains.states, 0, 0, 1, _core.Control())
        return cls(resolved, chains, saved_draws(saved, schedule, resolved.problem), schedule, None)


def _saved_chain(state: dict[str, Any], size: int) -> Chain:
    ends = np.array([integer("end", end, least=1, most=size) for end in state["ends"]], np.uint32)
    coefficients = np.array(state["coefficients"], np.float64)
    if not (np.abs(coefficients) < 1e100).all():
        raise ModelError("a chain's coefficients are out of range")
    coefficients = coefficients.reshape(len(ends), coefficients.size // max(len(ends), 1))
    stream = [integer("stream", word, least=0, most=2**64 - 1) for word in state["stream"]]
    return {"ends": ends, "coefficients": coefficients, "stream": stream}


def _advance(
    problem: Problem,
    plan: str,
    states: Sequence[Chain],
    start: int,
    stop: int,
    threads: int | None,
    control: _core.Control,
) -> list[tuple[Chain, Draws]]:
    # Dask can hand a worker misaligned arrays, and a copy is aligned.
    aligned = [
        {**s, "ends": s["ends"].copy(), "coefficients": s["coefficients"].copy()} for s in states
    ]
    results = problem.core.advance(aligned, plan, (start, stop), threads, control)
    return [({**state, "iteration": stop}, Draws(**draws)) for state, draws in results]
