"""Splits the rows into blocks of neighbours, by halving them along their widest direction."""

from dataclasses import dataclass

import numpy as np

from partita.arrays import Floats, Integers

EXACT_ROWS = 1200
"""Up to this many rows make one block, and so an exact Gaussian process."""
BLOCK_ROWS = 400


@dataclass(frozen=True)
class _Split:
    direction: Floats
    cut: float
    below: _Split | int
    above: _Split | int


class Blocks:
    """Each subject's rows stay together, and go where their mean falls."""

    def __init__(self, places: Floats, subjects: Integers) -> None:
        sizes = np.bincount(subjects)
        centres = np.add.reduceat(places, np.cumsum(sizes) - sizes) / sizes[:, None]
        of_subject, self.count = np.zeros(len(sizes), int), 0
        most = EXACT_ROWS if len(places) <= EXACT_ROWS else BLOCK_ROWS

        def grow(members: Integers) -> _Split | int:
            if len(members) == 1 or sizes[members].sum() <= most:
                of_subject[members] = self.count
                self.count += 1
                return self.count - 1
            centred = centres[members] - centres[members].mean(axis=0)
            direction = _widest_direction(centred)
            along = (centres[members] * direction).sum(axis=1)
            order = np.argsort(along, kind="stable")
            along, members = along[order], members[order]
            # Near the middle, but between distinct places if that can be done.
            shares = np.cumsum(sizes[members])[:-1] / sizes[members].sum()
            size = 1 + int(np.argmin(np.abs(shares - 0.5) + 0.3 * (np.diff(along) == 0)))
            cut = float(along[size - 1 : size + 1].mean())
            return _Split(direction, cut, grow(members[:size]), grow(members[size:]))

        self._root = grow(np.arange(len(sizes)))
        self.order = np.argsort(of_subject[subjects], kind="stable")
        """The rows, block by block."""
        self.edges: list[int] = [0, *np.cumsum(np.bincount(of_subject[subjects])).tolist()]

    def of(self, places: Floats) -> Integers:
        """The block of each new row."""
        blocks, waiting = np.empty(len(places), np.uint32), [(self._root, np.arange(len(places)))]
        while waiting:
            node, rows = waiting.pop()
            if isinstance(node, int):
                blocks[rows] = node
            elif len(rows):
                below = (places[rows] * node.direction).sum(axis=1) <= node.cut
                waiting += [(node.below, rows[below]), (node.above, rows[~below])]
        return blocks


def _widest_direction(centred: Floats) -> Floats:
    """Near the first principal axis: a few power iterations from the coordinates' spreads."""
    direction = centred.std(axis=0)
    for _ in range(5):
        direction = centred.T @ (centred @ direction)
        direction /= np.linalg.norm(direction) or 1
    return np.asarray(direction)
