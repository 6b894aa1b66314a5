"""Runs the chains of a product partition model."""

import dataclasses
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from partita import _core
from partita.arrays import Floats
from partita.engine.moves import Moves
from partita.memory import require_memory
from partita.mixture.chains import Arrays, Chains, State
from partita.mixture.tables import Tables
from partita.running import length
from partita.running.length import Request
from partita.running.rounds import rounds
from partita.running.schedule import Schedule
from partita.running.workers import Workers

type Numbered = tuple[int, State | None]
"""A chain's index, and its state once it has started."""

_MOST_FULLY_LABELLED, _LABEL_STEP = 250_000, 8
"""With more subjects than this, only one draw in that many keeps its labels."""
_FEW_COLUMNS = 6
_USUAL_PATCHES = 12
"""With more, a row counts for that much more of a run's budget."""
_WAY_OUT = "keep fewer draws or chains (thin runs as long and keeps less)"


@dataclass(frozen=True, eq=False)
class Sampler:
    """All that decides the draws but their schedule, in a form that pickles."""

    settings: dict[str, Any]
    tables: Tables
    moves: Moves

    @cached_property
    def core(self) -> _core.Model:
        return _core.Model(json.dumps(self.settings), self.tables)

    def __reduce__(self) -> tuple[Any, ...]:
        return Sampler, (self.settings, self.tables, self.moves)

    def start(self, request: Request, workers: Workers) -> tuple[Chains, KeyboardInterrupt | None]:
        """The chains, as far as Ctrl-C let them get. It raises if they have no draws yet."""
        wanted, early = request.schedule, request.schedule.burn_in // 2
        self._require_room(wanted, 1)
        states: Sequence[Numbered] = [(index, None) for index in range(wanted.chains)]
        if not request.chooses_burn_in:
            return self._draw(self._empty(wanted, early, {}), states, 0, workers)
        # The choice ignores how many draws are wanted, so `extend` equals a longer run.
        schedule, done = dataclasses.replace(wanted, draws=length.JUDGED_DRAWS), wanted.burn_in
        rows = self.tables.count if self.tables.starts is None else int(self.tables.starts[-1])
        parts = length.sweep_parts(self.tables.count) if request.chooses_thin else 1
        moves: dict[str, Any] = {"sweep_parts": parts} if parts > 1 else {}
        opening = dataclasses.replace(wanted, burn_in=early, draws=done - early, thin=1)
        states, draws = self._watch(self._empty(opening, early, moves), states, 0, done, workers)
        thorough, gain = self._thorough()
        if length.crawls(_traces(draws), parts, gain):
            moves |= thorough
        while True:
            kept = dataclasses.replace(schedule, draws=min(wanted.draws, schedule.draws))
            chains, stop = self._draw(self._empty(kept, early, moves), states, done, workers)
            if stop is not None:
                return chains, stop
            first, done = (each.burn_in + each.draws * each.thin for each in (kept, schedule))
            states, draws = self._watch(
                chains, list(enumerate(chains.states)), first, done, workers
            )
            patches = np.mean([chain["patches"] for chain in draws])
            cost = rows * max(1.0, patches / _USUAL_PATCHES)
            speed_up = gain if thorough.keys() - moves.keys() else 1
            if (longer := length.longer(request, schedule, _traces(draws), cost, speed_up)) is None:
                return (
                    self.extend(chains, wanted.draws - kept.draws, workers)
                    if wanted.draws > kept.draws
                    else (chains, None)
                )
            schedule, moves = longer, moves | thorough
            del chains

    def _thorough(self) -> tuple[dict[str, Any], float]:
        """Moves of many subjects at once, which repay their cost where chains crawl, and the least
        by which they then raise the effective draws."""
        splits = {"effort": 4 * min(self.moves.effort or 0.1, 1.0)}
        if not self.core.can_sum_labels_out():
            return splits | {"reallocation": 1.0}, 1.5
        # A random contrast seldom finds the one way to split a regression of many coefficients.
        return {"unlabelled": 8} | (splits if self.tables.rows.shape[1] > _FEW_COLUMNS else {}), 4.0

    def _watch(
        self, chains: Chains, states: Sequence[Numbered], start: int, stop: int, workers: Workers
    ) -> tuple[Sequence[Numbered], list[Arrays]]:
        """The states after those iterations, and the chains' draws with theirs, but no labels."""
        draws = chains.draws
        for part in self._rounds(chains, states, range(start, stop), workers, has_labels=False):
            states, draws = part[0], [_joined(two) for two in zip(draws, part[1], strict=True)]
        return states, draws

    def _empty(self, schedule: Schedule, early: int, moves: dict[str, Any]) -> Chains:
        labels = np.empty((schedule.chains, 0, self.tables.count), np.uint8)
        return Chains(schedule, early, labels, [{}] * schedule.chains, [], self._label_step, moves)

    @property
    def _label_step(self) -> int:
        return _LABEL_STEP if self.tables.count > _MOST_FULLY_LABELLED else 1

    def extend(
        self, chains: Chains, draws: int, workers: Workers
    ) -> tuple[Chains, KeyboardInterrupt | None]:
        """The chains with that many more draws, or as many as Ctrl-C allowed."""
        before = chains.schedule
        schedule = dataclasses.replace(before, draws=before.draws + draws)
        self._require_room(schedule, chains.patch_labels.itemsize)
        # After Ctrl-C, the states can lie between the last draw and the next.
        done = max(before.burn_in + before.draws * before.thin, chains.states[0].iteration)
        return self._draw(
            dataclasses.replace(chains, schedule=schedule),
            list(enumerate(chains.states)),
            done,
            workers,
        )

    def _require_room(self, schedule: Schedule, label_bytes: int) -> None:
        total, widest = (
            schedule.chains * schedule.draws,
            max((t.shape[1] for t in self.tables.response.values()), default=0),
        )
        per_draw = self.tables.count * label_bytes / self._label_step + 2 * 8 * (16 + 4 * widest)
        require_memory(
            total * per_draw, f"{total:,} draws of {self.tables.count:,} subjects", _WAY_OUT
        )

    def _draw(
        self, chains: Chains, states: Sequence[Numbered], done: int, workers: Workers
    ) -> tuple[Chains, KeyboardInterrupt | None]:
        schedule, step = chains.schedule, chains.label_step
        kept = len(chains.draws[0].get("clusters", ()))
        shape = schedule.chains, math.ceil(schedule.draws / step), self.tables.count
        labels = np.empty(shape, chains.patch_labels.dtype)
        labels[:, : math.ceil(kept / step)] = chains.patch_labels
        # One entry for each round, so that Ctrl-C finds them consistent at any moment.
        reached, stop = [(kept, states, chains.draws)], None
        iterations = range(done, schedule.burn_in + schedule.draws * schedule.thin)
        try:
            for after, draws in self._rounds(chains, states, iterations, workers):
                new = np.stack([chain.pop("labels")[-kept % step :: step] for chain in draws])
                needed = np.min_scalar_type(int(new.max(initial=0)))
                if needed.itemsize > labels.itemsize:
                    self._require_room(schedule, needed.itemsize)
                    labels = labels.astype(needed)
                labels[:, math.ceil(kept / step) :][:, : new.shape[1]] = new
                kept += len(draws[0]["clusters"])
                reached.append((kept, after, draws))
                reached[-2] = (0, [], reached[-2][2])
        except KeyboardInterrupt as signal:
            if not reached[-1][0]:
                raise
            stop = signal
        kept, states, _ = reached[-1]
        joined = [_joined(parts) for parts in zip(*(draws for *_, draws in reached), strict=True)]
        schedule = dataclasses.replace(schedule, draws=kept)
        labels, last = labels[:, : math.ceil(kept / step)], [state for _, state in states if state]
        return Chains(schedule, chains.early, labels, joined, last, step, chains.moves), stop

    def _rounds(
        self,
        chains: Chains,
        states: Sequence[Numbered],
        iterations: range,
        workers: Workers,
        *,
        has_labels: bool = True,
    ) -> Iterator[tuple[list[Numbered], list[Arrays]]]:
        schedule, moves = chains.schedule, vars(self.moves) | chains.moves
        plan = {
            "seed": schedule.seed,
            "burn_in": schedule.burn_in,
            "thin": schedule.thin,
            "early": chains.early,
        }
        plan_text = json.dumps(plan | {"has_labels": has_labels, "moves": moves})
        return rounds(
            partial(self._advance, plan_text),
            states,
            iterations.start,
            iterations.stop,
            workers,
            _core.EPOCH,
        )

    def _advance(
        self,
        plan: str,
        states: Sequence[Numbered],
        start: int,
        stop: int,
        threads: int | None,
        control: _core.Control,
    ) -> list[tuple[Numbered, Arrays]]:
        results = self.core.advance(plan, states, start, stop, threads, control)
        return [
            ((index, State(**state)), draws)
            for (index, _), (state, draws) in zip(states, results, strict=True)
        ]


def _joined(parts: Sequence[Arrays]) -> Arrays:
    names = dict.fromkeys(name for part in parts for name in part)
    return {name: np.concatenate([part[name] for part in parts if name in part]) for name in names}


def _traces(draws: list[Arrays]) -> Floats:
    """(quantities, chains, draws) of what the diagnostics of a fit will read."""
    names = ("clusters", "log_likelihood", "predictions", "shared", "cuts", "occasion_variance")
    by_chain = [
        np.column_stack([chain[name] for name in names if name in chain]) for chain in draws
    ]
    return np.moveaxis(np.array(by_chain, np.float64), 2, 0)
