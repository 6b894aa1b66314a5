"""The draws of all chains, and how to get more of them."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable
from concurrent.futures import as_completed
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from partita import _core
from partita.arrays import Floats, Integers
from partita.engine.moves import Moves
from partita.memory import require_memory
from partita.mixture.encoding import Subjects, aligned
from partita.results.posterior import Saved
from partita.running.schedule import Schedule
from partita.running.workers import Workers

Checkpoint: TypeAlias = tuple[str, NDArray[np.uint32]]

_WAY_OUT = "keep fewer draws or chains (thin runs as long and keeps less)"


@dataclass(frozen=True)
class Chain:
    """One chain's draws, less their labels."""

    index: int
    clusters: NDArray[np.uint32]
    log_likelihood: Floats
    globals: Floats
    """Each draw's unknowns that belong to no one cluster, end to end."""
    parameters: Floats
    """Each draw's cluster parameters, end to end, if the sampler does not integrate them out."""
    checkpoint: Checkpoint | None

    @classmethod
    def unstarted(cls, index: int) -> Chain:
        return cls(index, np.empty(0, np.uint32), np.empty(0), np.empty(0), np.empty(0), None)

    def followed_by(self, new: dict[str, Any], draws: int) -> Chain:
        """With the first `draws` of the core's new draws added."""
        counts, made = new["clusters"], max(len(new["clusters"]), 1)
        per_cluster = len(new["parameters"]) // max(int(counts.sum()), 1)
        ends = [
            draws,
            draws,
            draws * len(new["globals"]) // made,
            int(counts[:draws].sum()) * per_cluster,
        ]
        joined = {
            name: np.concatenate([getattr(self, name), new[name][:end]])
            for name, end in zip(_ARRAYS, ends, strict=True)
        }
        return Chain(self.index, checkpoint=new["checkpoint"], **joined)


_ARRAYS = ("clusters", "log_likelihood", "globals", "parameters")


@dataclass(frozen=True)
class Chains:
    labels: Integers
    """(chains, draws, subjects)."""
    chains: list[Chain]
    layout: dict[str, int]
    """The name and length of each part of a draw's globals."""

    @classmethod
    def unstarted(cls, count: int, subjects: int) -> Chains:
        return cls(
            np.empty((count, 0, subjects), np.uint8), list(map(Chain.unstarted, range(count))), {}
        )

    @property
    def draws(self) -> int:
        return int(self.labels.shape[1])

    def joined(self, name: str) -> NDArray[Any]:
        """One of `Chain`'s arrays, chain after chain."""
        return np.concatenate([getattr(chain, name) for chain in self.chains])

    def part(self, name: str) -> Floats:
        """(chains, draws, length) of one part of the globals."""
        names = list(self.layout)
        start = sum(self.layout[earlier] for earlier in names[: names.index(name)])
        parts = [
            chain.globals.reshape(self.draws, -1)[:, start : start + self.layout[name]]
            for chain in self.chains
        ]
        return np.stack(parts)

    def to_saved(self) -> Saved:
        arrays: dict[str, NDArray[np.generic]] = {"labels": self.labels}
        states: list[str | None] = []
        for chain in self.chains:
            arrays |= {f"{name}_{chain.index}": getattr(chain, name) for name in _ARRAYS}
            states.append(chain.checkpoint[0] if chain.checkpoint else None)
            if chain.checkpoint:
                arrays[f"checkpoint_{chain.index}"] = chain.checkpoint[1]
        return Saved({"layout": list(self.layout.items()), "checkpoints": states}, arrays)

    @classmethod
    def from_saved(cls, saved: Saved) -> Chains:
        arrays: dict[str, Any] = saved.arrays
        chains = [
            Chain(
                index,
                checkpoint=state and (state, arrays[f"checkpoint_{index}"]),
                **{name: arrays[f"{name}_{index}"] for name in _ARRAYS},
            )
            for index, state in enumerate(saved.values["checkpoints"])
        ]
        return cls(arrays["labels"], chains, dict(saved.values["layout"]))


@dataclass(frozen=True)
class Job:
    """All that decides the draws, in a form that pickles."""

    settings: dict[str, Any]
    subjects: Subjects
    schedule: Schedule
    moves: Moves

    def run(self, chains: Chains, workers: Workers) -> tuple[Chains, BaseException | None]:
        """Brings the chains to the schedule's draws, or as far as the exception let them get."""
        plan, size = self.schedule, len(self.subjects)
        coefficients = self.subjects.rows.shape[1]
        per_draw = size * chains.labels.itemsize + 2 * 8 * (8 + 4 * coefficients)
        require_memory(
            plan.chains * plan.draws * per_draw,
            f"{plan.chains * plan.draws:,} draws of {size:,} subjects",
            _WAY_OUT,
        )
        steps = (plan.draws - chains.draws) * plan.thin + (0 if chains.draws else plan.burn_in)
        with workers.bar(plan.chains * steps) as report:
            if workers.executor is None:
                return self.run_here(chains, workers.threads, report)
            singles = [Chains(chains.labels[[c.index]], [c], chains.layout) for c in chains.chains]
            futures = [workers.executor.submit(self.run_here, one, 1, None) for one in singles]
            try:
                for done, future in enumerate(as_completed(futures), 1):
                    if (signal := future.result()[1]) is not None:
                        raise signal
                    if report:
                        report(done * steps)
            except KeyboardInterrupt as signal:
                return chains, signal
            finally:
                for future in futures:
                    future.cancel()
        parts = [future.result()[0] for future in futures]
        labels = np.concatenate([part.labels for part in parts])
        return Chains(labels, [part.chains[0] for part in parts], parts[0].layout), None

    def run_here(
        self, chains: Chains, threads: int | None, report: Callable[[int], object] | None
    ) -> tuple[Chains, BaseException | None]:
        shape = (len(chains.chains), self.schedule.draws, len(self.subjects))
        width = chains.labels.itemsize
        while True:
            labels = np.empty(shape, f"u{width}")
            labels[:, : chains.draws] = chains.labels
            plan = {
                **vars(self.schedule),
                "kept": chains.draws,
                "moves": dataclasses.asdict(self.moves),
            }
            starts = [(chain.index, aligned(chain.checkpoint)) for chain in chains.chains]
            sampled = _core.sample_chains(
                json.dumps(self.settings),
                self.subjects,
                json.dumps(plan),
                starts,
                labels,
                threads,
                report,
            )
            added = min(len(new["clusters"]) for new in sampled["chains"])
            longer = [
                chain.followed_by(new, added)
                for chain, new in zip(chains.chains, sampled["chains"], strict=True)
            ]
            chains = Chains(labels[:, : chains.draws + added], longer, dict(sampled["layout"]))
            if sampled["signal"] is not None or not sampled["needs_wider_labels"]:
                return chains, sampled["signal"]
            width *= 2
            require_memory(labels.size * width, "labelling so many clusters", _WAY_OUT)
