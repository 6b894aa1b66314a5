"""Plots of the chains."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from partita.checks import choice, column_names
from partita.errors import ModelError
from partita.plot.canvas import labelled, new_axes
from partita.results.fit import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def traces(fit: Fit, quantities: Sequence[str] | None, axes: Sequence[Axes] | None) -> list[Axes]:
    values = fit.traces()
    if quantities is None:
        worst = fit.diagnostics().sort("r_hat", descending=True, nulls_last=True)["quantity"]
        quantities = list(dict.fromkeys(["k", "log_likelihood", *worst]))
        quantities = quantities[: 4 if axes is None else len(axes)]
    names = [choice("quantity", name, values) for name in column_names("quantities", quantities)]
    if not names or (axes is not None and len(axes) < len(names)):
        raise ModelError("traces needs at least one quantity, and one of axes for each")
    axes = new_axes(len(names), 1 + 1.4 * len(names)) if axes is None else list(axes)
    for ax, name in zip(axes, names, strict=False):
        labelled(ax, "draw" if name == names[-1] else "", name)
        ax.plot(values[name].T, linewidth=0.6, alpha=0.7)
        if name == "k":
            ax.locator_params("y", integer=True, min_n_ticks=1)
    return axes
