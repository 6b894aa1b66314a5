"""Plots of a fit. Each takes matplotlib axes, or makes new ones, and returns them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from partita.errors import MissingMethod
from partita.plot import chains, grouping, predictive, survival
from partita.results.fit import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Plots:
    """What `fit.plot` gives."""

    def __init__(self, fit: Fit) -> None:
        self._fit = fit

    if not TYPE_CHECKING:  # A type checker would take it that there is every plot.

        def __getattr__(self, name):
            if name[0] != "_" and any(name in vars(kind) for kind in Plots.__subclasses__()):
                raise MissingMethod(f"a fit of {type(self._fit.model).__name__} has no {name} plot")
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def n_clusters(self, ax: Axes | None = None) -> Axes:
        """The posterior law of the number of clusters."""
        return grouping.n_clusters(self._fit, ax)

    def coclustering(self, ax: Axes | None = None, *, partition: ArrayLike | None = None) -> Axes:
        """Co-clustering, ordered by cluster, for at most 1,000 evenly spread subjects."""
        return grouping.coclustering(self._fit, partition, ax)

    def clusters(
        self,
        x: str | None = None,
        y: str | None = None,
        ax: Axes | None = None,
        *,
        partition: ArrayLike | None = None,
    ) -> Axes:
        """The subjects over two columns, coloured by cluster; by default, the most important."""
        return grouping.clusters(self._fit, x, y, partition, ax)

    def curve(self, x: str | None = None, ax: Axes | None = None, *, level: float = 0.9) -> Axes:
        """The regression on `x` with its bands.

        Other columns are held at their medians or commonest levels.
        """
        return predictive.curve(self._fit, x, level, ax)

    def density(self, new: object, grid: ArrayLike | None = None, ax: Axes | None = None) -> Axes:
        """The predictive density of each new row."""
        return predictive.density(self._fit, new, grid, ax)

    def trace(self, quantity: str = "log_likelihood", ax: Axes | None = None) -> Axes:
        """One quantity of `fit.diagnostics()`, with a line per chain."""
        return chains.traces(self._fit, [quantity], None if ax is None else [ax])[0]

    def traces(
        self, quantities: Sequence[str] | None = None, axes: Sequence[Axes] | None = None
    ) -> list[Axes]:
        """Several traces: by default k, the log likelihood and the two others that mix worst."""
        return chains.traces(self._fit, quantities, axes)


class RegressionPlots(Plots):
    """What `fit.plot` gives for `PPMx` and its presets."""

    def __init__(self, fit: Fit, times: survival.Times) -> None:
        super().__init__(fit)
        self._times = times

    def survival(
        self,
        new: object = None,
        grid: ArrayLike | None = None,
        ax: Axes | None = None,
        *,
        partition: ArrayLike | None = None,
        level: float = 0.9,
    ) -> Axes:
        """Survival curves with bands, beside Kaplan–Meier's, with the end of follow-up marked.

        Parameters
        ----------
        new : Rows to draw. By default, it draws each estimated cluster.
        grid : Times. By default they run a little past the end of follow-up.
        ax : Where to draw.
        partition, level : As for `fit.cluster_survival`.
        """
        return survival.of_times(self._times, new, grid, partition, level, ax)


class GapPlots(Plots):
    """What `fit.plot` gives for `GapTimes`."""

    def __init__(self, fit: Fit, gaps: survival.Gaps, longest: float) -> None:
        super().__init__(fit)
        self._gaps, self._longest = gaps, longest

    def survival(
        self,
        new: object = None,
        grid: ArrayLike | None = None,
        ax: Axes | None = None,
        *,
        subjects: Sequence[Any] | None = None,
        waited: object = None,
    ) -> Axes:
        """Survival curves of the next gap, given that there is another event.

        Parameters
        ----------
        new : New subjects. With no `subjects` either, it draws each cluster's firmest member.
        grid : Times. By default they span the predictions, up to about the longest gap seen.
        ax : Where to draw.
        subjects, waited : As for `fit.next_gap`.
        """
        return survival.of_gaps(self._gaps, self._longest, new, subjects, waited, grid, ax)
