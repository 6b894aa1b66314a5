from collections.abc import Sequence
from typing import Any, Protocol

from partita._core.control import Control
from partita.arrays import Floats, Integers

# Curves. Settings and plans are JSON. A run's end counts the distinct values of x before it.

class _Draws(Protocol):
    @property
    def k(self) -> Integers: ...
    @property
    def ends(self) -> Integers: ...
    @property
    def coefficients(self) -> Floats: ...

class _NewRows(Protocol):
    @property
    def x(self) -> Floats: ...
    @property
    def shift(self) -> Floats: ...
    @property
    def scale(self) -> Floats: ...

class CurveData:
    def __init__(
        self,
        *,
        x: Floats,
        count: Floats,
        sum: Floats,
        squares: Floats,
        blur: Floats,
        exposure: Floats,
    ) -> None: ...

class CurveModel:
    def __init__(self, data: CurveData, settings: str) -> None: ...
    def ln_evidence(self, cuts: list[int], threads: int | None) -> float: ...
    def solve(
        self, cuts: list[int], most_probability: float, most_nodes: int, threads: int | None
    ) -> CurveSolution: ...
    def tally(self, draws: _Draws) -> CurveRuns: ...
    def check(self, draws: _Draws) -> None: ...
    @staticmethod
    def start(ends: list[int], seed: int, index: int) -> dict[str, Any]:
        """A chain: `ends`, `coefficients` and `stream`."""

    def advance(
        self,
        chains: Sequence[dict[str, Any]],
        plan: str,
        iterations: tuple[int, int],
        threads: int | None,
        control: Control,
    ) -> list[tuple[dict[str, Any], dict[str, Any]]]:
        """Each chain with its new draws: `k`, `ends` and `coefficients`."""

    def totals(self, draws: _Draws, threads: int | None) -> Floats: ...
    def by_row(
        self, draws: _Draws, rows: list[tuple[int, float, float]], threads: int | None
    ) -> Floats:
        """(draws, rows), for rows given as their value's position, response and exposure."""

    def distances(self, ends: list[int], draws: _Draws, loss: str) -> Floats: ...
    def places(self, ends: list[int], x: Floats) -> Floats:
        """(rows, runs + 1): the weights of each run, and last of a new one."""

    def describe(
        self, ends: list[int], origins: list[float], level: float, threads: int | None
    ) -> dict[str, Any]:
        """`terms`, `coefficients` (runs, 8, 3) and any `noise` (runs, 3): means and limits."""

    def jumps(self, ends: list[int], level: float, threads: int | None) -> dict[str, Floats]:
        """`size` and `slope_change`, each (boundaries, 3)."""

    def sample_curves(self, draws: _Draws, x: Floats, threads: int | None) -> Floats:
        """(draws, x)."""

class CurveRuns:
    def n_runs(self) -> dict[str, Any]:
        """`k` and `probability`."""

    def boundaries(self) -> Floats: ...
    def coclustering(self, values: list[int], threads: int | None) -> Floats: ...
    def least_loss(self, loss: str) -> list[int]: ...
    def expected_losses(self, draws: _Draws, loss: str, threads: int | None) -> Floats: ...
    def predict(
        self, model: CurveModel, rows: _NewRows, level: float, threads: int | None
    ) -> dict[str, Floats]: ...
    def at_points(
        self, model: CurveModel, rows: _NewRows, function: str, points: Floats, threads: int | None
    ) -> Floats:
        """(rows, points) of the "density", "survival" or "quantiles"."""

class CurveSolution(CurveRuns):
    def ln_evidence(self, threads: int | None) -> float: ...
    def dropped(self) -> float: ...
    def cuts(self) -> list[int]: ...
    def most_probable(self, count: int, threads: int | None) -> list[tuple[float, list[int]]]: ...
    def sample(
        self, seed: int, chains: int, draws: int, threads: int | None
    ) -> list[dict[str, Any]]: ...
