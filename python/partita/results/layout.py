"""Headings, sentences and small tables, as plain text and as HTML."""

import datetime
import html
import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

_WIDTH = 100


@dataclass(frozen=True)
class Section:
    """A heading over a table, whose first row names the columns, and over sentences."""

    heading: str
    rows: Sequence[Sequence[str]] = ()
    sentences: Sequence[str] = ()

    def text(self) -> str:
        lines = [self.heading]
        widths = [max(map(len, column)) for column in zip(*self.rows, strict=True)]
        for first, *rest in self.rows:
            cells = [first.ljust(widths[0]), *map(str.rjust, rest, widths[1:], strict=True)]
            lines.append("  " + "  ".join(cells).rstrip())
        for sentence in self.sentences:
            lines += textwrap.wrap(
                sentence,
                _WIDTH,
                initial_indent="  ",
                subsequent_indent="    ",
                break_long_words=False,
                break_on_hyphens=False,
            )
        return "\n".join(lines)

    def html(self) -> str:
        parts = [f"<p><strong>{_escaped(self.heading)}</strong></p>"]
        if self.rows:
            header, *body = self.rows
            rows = _row("th", header) + "".join(_row("td", row) for row in body)
            parts.append(f"<table>{rows}</table>")
        parts += [f"<p>{_escaped(sentence)}</p>" for sentence in self.sentences]
        return "".join(parts)


def cell(value: Any) -> str:
    """Three significant digits, but never fewer than a number has before its point."""
    if isinstance(value, float):
        if value == 0 or not math.isfinite(value) or not 1e-3 <= abs(value) < 1e12:
            return f"{value:.3g}"
        return f"{value:,.{max(0, 2 - math.floor(math.log10(abs(value))))}f}"
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ", "seconds")
    return "" if value is None else f"{value:,}" if type(value) is int else str(value)


def rows_of(frame: pl.DataFrame) -> list[list[str]]:
    """A frame's header and cells."""
    return [frame.columns, *([cell(value) for value in row] for row in frame.iter_rows())]


def _row(tag: str, cells: Sequence[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{_escaped(text)}</{tag}>" for text in cells) + "</tr>"


def _escaped(text: str) -> str:
    # Notebooks read $...$ as mathematics, but never across an element's edge.
    return html.escape(text).replace("$", "<span>$</span>")
