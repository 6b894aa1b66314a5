"""The draws of all chains by name, and where each chain stands."""

import itertools
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partita.arrays import Floats, Integers
from partita.engine.moves import Moves
from partita.memory import require_memory
from partita.mixture.tables import aligned
from partita.results.posterior import Saved
from partita.running.schedule import Schedule

type Arrays = dict[str, NDArray[Any]]

TRACED = ("clusters", "patches", "log_likelihood", "predictions")
"""What each draw records beside its unknowns."""


@dataclass(frozen=True)
class State:
    """All that decides a chain's future."""

    iteration: int
    stream: list[int]
    """The four words of its xoshiro256++ generator."""
    labels: NDArray[np.uint32]
    cluster_of: NDArray[np.uint32]
    unknowns: Arrays

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(aligned(state))


@dataclass(frozen=True)
class Chains:
    """Chains of one length."""

    schedule: Schedule
    early: int
    """The iterations at the start in which moves may adapt."""
    patch_labels: Integers
    """(chains, draws, subjects). Unless the model is nested, a patch is a cluster."""
    draws: list[Arrays]
    """For each chain, arrays with a row for each draw, or for each patch or cluster of each."""
    states: list[State]
    label_step: int = 1
    """One draw in this many has labels, from the first on."""
    moves: dict[str, Any] = field(default_factory=dict)
    """The settings of `Moves` that were chosen along with the schedule."""

    def labelled(self) -> Integers:
        """Those draws, counting chain after chain."""
        chains, draws = self.schedule.chains, self.schedule.draws
        return np.arange(chains * draws).reshape(chains, draws)[:, :: self.label_step].ravel()

    @cached_property
    def labels(self) -> Integers:
        """Each subject's cluster."""
        if not len(self.joined("cluster_of")):
            return self.patch_labels
        require_memory(self.patch_labels.nbytes, "the labels", "fit with fewer draws")
        return self.some_labels(np.arange(self.patch_labels.shape[1])).reshape(
            self.patch_labels.shape
        )

    def some_labels(self, draws: Integers) -> Integers:
        """The same for those of each chain's labelled draws, chain after chain."""
        if not len(cluster_of := self.joined("cluster_of")):
            return self.patch_labels[:, draws].reshape(-1, self.patch_labels.shape[2])
        cluster_of = cluster_of.astype(np.min_scalar_type(cluster_of.max()))
        starts = np.append(0, self.joined("patches").cumsum(dtype=np.int64))
        chains, _, subjects = self.patch_labels.shape
        labels = np.zeros((chains * len(draws), subjects), cluster_of.dtype)
        for row, (chain, draw) in zip(labels, itertools.product(range(chains), draws), strict=True):
            at = chain * self.schedule.draws + draw * self.label_step
            if (names := cluster_of[starts[at] : starts[at + 1]]).any():
                row[:] = names.take(self.patch_labels[chain, draw])
        return labels

    def joined(self, name: str) -> NDArray[Any]:
        """One of the arrays, chain after chain."""
        return np.concatenate([chain[name] for chain in self.draws])

    def part(self, name: str) -> Floats:
        """(chains, draws, values) of an array with a row for each draw. It may have no values."""
        shape = self.schedule.chains, self.schedule.draws
        if name not in self.draws[0]:
            return np.empty((*shape, 0))
        values = self.joined(name).astype(np.float64)
        return values.reshape(*shape, values.size // len(values))

    def record(self, chosen: Integers) -> dict[str, Any]:
        """What the core needs to rebuild those of the labelled draws."""
        clusters, patches = self.joined("clusters"), self.joined("patches")
        is_kept = np.isin(np.arange(len(clusters)), self.labelled())

        def kept(name: str, counts: Integers) -> NDArray[Any]:
            rows = self.joined(name)
            return rows[
                is_kept if len(rows) == len(is_kept) else is_kept.repeat(counts)[: len(rows)]
            ]

        unknowns = {
            name: kept(name, clusters) for name in self.draws[0].keys() - {*TRACED, "cluster_of"}
        }
        counts = {"clusters": clusters[is_kept], "patches": patches[is_kept]}
        choice = {"chosen": chosen.tolist(), "seed": self.schedule.seed}
        return counts | choice | {"cluster_of": kept("cluster_of", patches), "unknowns": unknowns}

    def to_saved(self) -> Saved:
        arrays: Arrays = {"labels": self.patch_labels}
        for index, (draws, state) in enumerate(zip(self.draws, self.states, strict=True)):
            last = {"labels": state.labels, "cluster_of": state.cluster_of, **state.unknowns}
            arrays |= {f"draws/{index}/{name}": array for name, array in draws.items()}
            arrays |= {f"state/{index}/{name}": array for name, array in last.items()}
        states = [{"iteration": state.iteration, "stream": state.stream} for state in self.states]
        return Saved(
            {
                "early": self.early,
                "label_step": self.label_step,
                "chosen_moves": self.moves,
                "states": states,
            },
            arrays,
        )

    @classmethod
    def from_saved(cls, schedule: Schedule, saved: Saved) -> Chains:
        def under(prefix: str) -> Arrays:
            return {
                name.removeprefix(prefix): array
                for name, array in saved.arrays.items()
                if name.startswith(prefix)
            }

        draws, states = [], []
        for index, values in enumerate(saved.values["states"]):
            last = under(f"state/{index}/")
            states.append(
                State(
                    **values,
                    labels=last.pop("labels"),
                    cluster_of=last.pop("cluster_of"),
                    unknowns=last,
                )
            )
            draws.append(under(f"draws/{index}/"))
        labels: Any = saved.arrays["labels"]
        chains = cls(
            schedule,
            int(saved.values["early"]),
            labels,
            draws,
            states,
            int(saved.values.get("label_step", 1)),
            dict(saved.values.get("chosen_moves", {})),
        )
        chains._check()
        return chains

    def _check(self) -> None:
        """The core checks the rest when it rebuilds a draw or resumes a chain."""
        schedule, labels = self.schedule, self.patch_labels
        end = schedule.burn_in + schedule.draws * schedule.thin
        Moves(**self.moves)
        is_whole = (
            labels.dtype.kind == "u"
            and len(self.draws) == schedule.chains
            and labels.shape[:2]
            == (schedule.chains, len(range(0, schedule.draws, self.label_step)))
            and all(
                len(chain[name]) == schedule.draws and np.isfinite(chain[name]).all()
                for chain in self.draws
                for name in TRACED
            )
            and all(end - 64 < state.iteration < end + schedule.thin for state in self.states)
            and (labels.max(axis=2).ravel() + 1.0 == self.joined("patches")[self.labelled()]).all()
        )
        if not is_whole:
            raise ValueError("the draws do not match their schedule")
