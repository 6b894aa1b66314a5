"""The posterior from the recursion, over every cut or over a grid of them."""

import dataclasses
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from partita import _core
from partita.arrays import Floats, Integers
from partita.curves import grids
from partita.curves.draws import Draws
from partita.curves.posterior import CurvePosterior, expected_runs, require_room_for
from partita.curves.resolved import Resolved, saved_array, saved_draws
from partita.errors import ModelError
from partita.parts.spec import Spec
from partita.results.posterior import Saved
from partita.running.schedule import Schedule
from partita.running.workers import Workers


class Solved(CurvePosterior):
    """Its draws are independent, and are made only when something needs them."""

    kind = "restricted-recursion"
    is_sampled = False

    def __init__(
        self,
        resolved: Resolved,
        solution: _core.CurveSolution,
        schedule: Schedule,
        threads: int | None,
    ) -> None:
        super().__init__(resolved, schedule, threads)
        require_room_for(schedule, expected_runs(solution), has_coefficients=False)
        self.solution, self.cuts = solution, np.array(solution.cuts())
        self.is_exact = len(self.cuts) > self.series.size
        self.log_evidence = self._ln_evidence() if self.is_exact else None

    def _ln_evidence(self) -> float:
        return self.solution.ln_evidence(self.threads) + self._ln_constant

    @cached_property
    def draws(self) -> Draws:
        seed, chains, draws = self.schedule.seed, self.schedule.chains, self.schedule.draws
        return Draws.joined(
            [Draws(**each) for each in self.solution.sample(seed, chains, draws, self.threads)]
        )

    @property
    def weights(self) -> _core.CurveRuns:
        return self.solution

    def most_probable(self, n: int) -> list[tuple[float, Integers]]:
        return [(p, np.array(ends)) for p, ends in self.solution.most_probable(n, self.threads)]

    def boundary_probabilities(self) -> Floats:
        if self.is_exact:
            return super().boundary_probabilities()
        # Each candidate stands for the cuts around it, so its probability is shared among them.
        density = np.pad(self._candidates() / self._widths(), 1, mode="edge")
        shared: Floats = np.interp(np.arange(1, self.series.size), self.cuts, density)
        return shared

    def _candidates(self) -> Floats:
        return self.solution.boundaries().take(self.cuts[1:-1])

    def _widths(self) -> Floats:
        widths: Floats = (self.cuts[2:] - self.cuts[:-2]) / 2
        return widths

    def notes(self) -> list[str]:
        if self.is_exact:
            route = (
                f"Route: the exact recursion over all {self.series.size:,} distinct values. The "
                f"posterior mass that it dropped is at most {self.solution.dropped():.0e}."
            )
        else:
            largest = self._candidates()[self._widths() > 1].max(initial=0.0)
            route = (
                f"Route: the recursion on a grid, an approximation. Boundaries were limited to "
                f"{len(self.cuts) - 2:,} of the {self.series.size - 1:,} gaps between values, each "
                "standing for the dropped gaps around it. The grid is finest where boundaries are "
                f"likely: no such stand-in has a probability above {largest:.2g}. The log evidence "
                f'is about {self._ln_evidence():,.1f}. method="exact" and "rjmcmc" use every gap.'
            )
        return [route, *self.resolved.choices]

    def extend(self, draws: int, workers: Workers) -> Self:
        schedule = dataclasses.replace(self.schedule, draws=self.schedule.draws + draws)
        return type(self)(self.resolved, self.solution, schedule, workers.threads)

    def to_saved(self) -> Saved:
        saved = self._saved()
        return Saved(saved.values, {**saved.arrays, "cuts": self.cuts})

    @classmethod
    def from_saved(cls, model: Spec, data: pl.DataFrame, schedule: Schedule, saved: Saved) -> Self:
        resolved = Resolved.from_saved(model, data, saved)
        cuts = saved_array(saved, "cuts", np.int64, 1)
        if (cuts < 0).any():
            raise ModelError("the grid's cuts are negative")
        posterior = cls(resolved, grids.on(resolved.problem, cuts.tolist(), None), schedule, None)
        posterior.draws = saved_draws(saved, schedule, resolved.problem)
        return posterior
