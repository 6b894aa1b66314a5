"""The posterior from reversible jump."""

from __future__ import annotations

import dataclasses
import json
import time
from concurrent.futures import Executor
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from partita import _core
from partita.arrays import Integers
from partita.curves import grids
from partita.curves.draws import Draws
from partita.curves.posterior import CurvePosterior, Setting, require_room_for, saved_draws
from partita.curves.problem import Problem
from partita.parts.spec import Spec
from partita.results.posterior import Saved, Stopped
from partita.running.schedule import Schedule
from partita.running.workers import Workers

_LOCAL_ROUND, _REMOTE_ROUND = 0.2, 2.0
"""Seconds. Chains advance together in rounds, and Ctrl-C loses only the one that it cuts short."""


@dataclasses.dataclass(frozen=True)
class Chains:
    """Where the chains stand, as the core's JSON, and what an iteration does."""

    states: list[str]
    proposals: int
    moves: tuple[str, ...] = ("split_merge", "shift", "recut")

    @classmethod
    def start(cls, problem: Problem, schedule: Schedule, threads: int | None) -> Chains:
        """Starts from draws of a rough recursion or, for a probit, from 1 to 8 even runs."""
        size = problem.series.size
        if problem.is_binary:
            counts = [min(2 ** (chain % 4), size) for chain in range(schedule.chains)]
            starts = [np.arange(1, k + 1) * size // k for k in counts]
            proposals = min(max(size // 8, 24), 600)
        else:
            rough = grids.rough(problem, threads)
            starts = [
                ends for _, ends, _ in rough.sample(schedule.seed, schedule.chains, 1, threads)
            ]
            proposals = 12 * round(float(np.dot(*rough.n_runs())) + 1)
        states = [_core.RunModel.start(e.tolist(), schedule.seed, i) for i, e in enumerate(starts)]
        return cls(states, proposals)

    def plan(self, schedule: Schedule) -> str:
        kept = {"burn_in": schedule.burn_in, "thin": schedule.thin}
        return json.dumps({"moves": self.moves, "proposals": self.proposals, **kept})


class Sampled(CurvePosterior):
    """Chains of equal length, which can go on."""

    kind = "restricted-rjmcmc"

    def __init__(
        self,
        setting: Setting,
        chains: Chains,
        draws: Draws,
        schedule: Schedule,
        threads: int | None,
    ) -> None:
        super().__init__(setting, schedule, threads)
        self.chains, self._kept = chains, draws

    @classmethod
    def run(
        cls,
        setting: Setting,
        chains: Chains,
        schedule: Schedule,
        workers: Workers,
        earlier: Draws | None = None,
    ) -> Self:
        """Advances the chains until, with any `earlier` draws, they fill the schedule."""
        state = json.loads(chains.states[0])
        require_room_for(schedule, len(state["ends"]) + 1, setting.problem.is_binary)
        total = schedule.burn_in + schedule.thin * schedule.draws - state["iteration"]
        kept = [] if earlier is None else [earlier.by_chain(schedule.chains)]
        rounds = [(chains.states, draws) for draws in kept]

        def so_far() -> Self | None:
            by_chain = zip(*(draws for _, draws in rounds), strict=True)
            parts = [part for chain in by_chain for part in chain]
            if not (count := sum(len(part.k) for part in parts) // schedule.chains):
                return None
            reached = dataclasses.replace(chains, states=rounds[-1][0])
            filled = dataclasses.replace(schedule, draws=count)
            return cls(setting, reached, Draws.joined(parts), filled, workers.threads)

        try:
            _run_rounds(
                setting.problem, chains.states, chains.plan(schedule), total, workers, rounds
            )
        except KeyboardInterrupt:
            raise Stopped(so_far()) from None
        whole = so_far()
        assert whole is not None
        return whole

    @property
    def draws(self) -> Draws:
        return self._kept

    @cached_property
    def weights(self) -> _core.RunWeights:
        return self.problem.core.tally(self.draws)

    def most_probable(self, n: int) -> list[tuple[float, Integers]]:
        return self.draws.most_frequent(n)

    def notes(self) -> list[str]:
        moves = f"{self.chains.proposals:,} proposals an iteration"
        return [f"Route: reversible jump (rjmcmc), with {moves}.", *self.setting.choices]

    def extend(self, draws: int, workers: Workers) -> Self:
        schedule = dataclasses.replace(self.schedule, draws=self.schedule.draws + draws)
        return self.run(self.setting, self.chains, schedule, workers, self.draws)

    def to_saved(self) -> Saved:
        return self._saved(chains=dataclasses.asdict(self.chains))

    @classmethod
    def from_saved(cls, model: Spec, data: pl.DataFrame, schedule: Schedule, saved: Saved) -> Self:
        setting = Setting.from_plain(model, data, saved.values)
        chains = Chains(**saved.values["chains"])
        return cls(setting, chains, saved_draws(saved, schedule), schedule, None)


def _run_rounds(
    problem: Problem,
    states: list[str],
    plan: str,
    total: int,
    workers: Workers,
    rounds: list[tuple[list[str], list[Draws]]],
) -> None:
    """Appends each round's states and draws. Their lengths follow the clock; the draws do not."""
    seconds = _LOCAL_ROUND if workers.executor is None else _REMOTE_ROUND
    done, length = 0, 8
    with workers.bar(total) as report:
        while (length := min(length, total - done)) > 0:
            began = time.perf_counter()
            if workers.executor is None:
                results = _advance(problem, states, plan, length, workers.threads)
            else:
                results = _spread(workers.executor, problem, states, plan, length)
            states = [state for state, _ in results]
            rounds.append((states, [Draws(*draws) for _, draws in results]))
            done += length
            if report is not None:
                report(done)
            length = max(1, int(length * min(32, seconds / (time.perf_counter() - began + 1e-9))))


def _advance(
    problem: Problem, states: list[str], plan: str, length: int, threads: int | None
) -> list[Any]:
    return problem.core.advance(states, plan, length, threads)


def _spread(
    executor: Executor, problem: Problem, states: list[str], plan: str, length: int
) -> list[Any]:
    futures = [executor.submit(_advance, problem, [state], plan, length, 1) for state in states]
    try:
        return [future.result()[0] for future in futures]
    finally:
        for future in futures:
            future.cancel()
