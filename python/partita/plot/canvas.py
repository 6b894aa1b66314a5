"""What all plots share: new axes, colours, and labels that stay plain text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from partita.extras import import_extra

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Keeps a `$` or `_` in the user's names from being read as mathematics."""

MOST_LINES = 10
"""As many as the default colour cycle tells apart."""


def new_axes(rows: int, height: float) -> list[Axes]:
    """A new figure's axes, stacked over one x axis."""
    pyplot = import_extra(
        "matplotlib.pyplot", package="matplotlib", extra="plot", purpose="fit.plot"
    )
    size = (6.4, height)
    _, axes = pyplot.subplots(rows, sharex=True, squeeze=False, figsize=size, layout="constrained")
    return list(axes[:, 0])


def labelled(ax: Axes | None, x: str, y: str) -> Axes:
    """The given axes or new ones, with these labels."""
    ax = new_axes(1, 4.2)[0] if ax is None else ax
    ax.set_xlabel(x, **PLAIN)
    ax.set_ylabel(y, **PLAIN)
    return ax


def legend(ax: Axes, handles: Sequence[Artist], names: Sequence[str], **options: Any) -> None:
    """A legend, unless there are too many entries to read."""
    if len(handles) <= MOST_LINES:
        for text in ax.legend(handles, names, fontsize="small", **options).get_texts():
            text.set(**PLAIN)
