"""Finding the wanted columns among a table's names."""

import difflib
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from partita.errors import DataError

HEADER_SEARCH_ROWS = 100
"""How far down a file its header may be."""


@dataclass(frozen=True)
class Wanted:
    """The columns that a caller needs, and those that it takes if they exist."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    identifiers: tuple[str, ...] = ()
    """Those among them whose values are names, even if they look like numbers or dates."""

    def locate(self, header: Sequence[str]) -> dict[str, int]:
        """Each wanted name's position. An exact match wins over one that ignores case and space."""
        wanted = dict.fromkeys(self.required + self.optional)
        exact: dict[str, list[int]] = {}
        for position, name in enumerate(header):
            exact.setdefault(name, []).append(position)
        found = {}
        for name in wanted:
            positions = exact.get(name) or [
                position
                for position, other in enumerate(header)
                if folded(other) == folded(name) and other not in wanted
            ]
            if len(positions) > 1:
                twins = " and ".join(repr(header[position]) for position in positions[:5])
                raise DataError(f"column {name!r} appears more than once, as {twins}; rename one")
            if positions:
                found[name] = positions[0]
            elif name in self.required:
                raise DataError(_unknown(name, header))
        return found

    def rank(self, row: Iterable[str]) -> tuple[int, int]:
        """How much a row looks like the header: the wanted names in it, then its filled cells."""
        cells = [folded(cell) for cell in row if cell.strip()]
        names = {folded(name) for name in self.required + self.optional}
        found = len(names.intersection(cells))
        # With no name to go by, the first row of several cells is the header.
        return found, len(cells) if found or self.required else min(len(cells), 2)


def folded(name: str) -> str:
    """`name` without differences of letter case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _unknown(name: str, header: Sequence[str]) -> str:
    known = {folded(other): other for other in header if other != name}
    near = difflib.get_close_matches(folded(name), known, n=1, cutoff=0.5)
    hint = f"; did you mean {known[near[0]]!r}?" if near else "."
    listed = ", ".join(f"{other!r:.60}" for other in header[:20]) + (", …" * (len(header) > 20))
    return f"the data has no column {name!r}{hint} Its columns are: {listed or 'none'}"
