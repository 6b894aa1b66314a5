"""Plots of a fit. Each takes matplotlib axes, or makes new ones, and returns them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from partita.plot import chains, grouping, predictive
from partita.results.fit import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Plots:
    """What `fit.plot` gives."""

    def __init__(self, fit: Fit) -> None:
        self._fit = fit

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
        """The subjects over two columns, coloured by cluster. Continuous covariates come first."""
        return grouping.clusters(self._fit, x, y, partition, ax)

    def curve(self, x: str | None = None, ax: Axes | None = None, *, level: float = 0.9) -> Axes:
        """The regression on `x` with its bands, and for a restricted model its boundaries.

        Other columns are held at their medians or commonest levels.
        """
        return predictive.curve(self._fit, x, level, ax)

    def density(self, new: object, grid: ArrayLike | None = None, ax: Axes | None = None) -> Axes:
        """The predictive density of each new row."""
        return predictive.density(self._fit, new, grid, ax)

    def survival(
        self,
        new: object = None,
        grid: ArrayLike | None = None,
        ax: Axes | None = None,
        *,
        subjects: Sequence[Any] | None = None,
        waited: object = None,
    ) -> Axes:
        """Gap times: survival curves of `new` subjects, or of known `subjects`' next gaps.

        With neither, it shows a new subject like the firmest member of each estimated cluster.
        """
        return predictive.survival(self._fit, new, subjects, waited, grid, ax)

    def trace(self, quantity: str = "log_likelihood", ax: Axes | None = None) -> Axes:
        """One quantity of `fit.diagnostics()`, with a line per chain."""
        return chains.traces(self._fit, [quantity], None if ax is None else [ax])[0]

    def traces(
        self, quantities: Sequence[str] | None = None, axes: Sequence[Axes] | None = None
    ) -> list[Axes]:
        """Several traces: by default k, the log likelihood and the two others that mix worst."""
        return chains.traces(self._fit, quantities, axes)
