"""Names for the array types that the package passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Integers = NDArray[np.integer[Any]]
type Flags = NDArray[np.bool_]


def row_product(rows: Floats, matrix: Floats) -> Floats:
    """Unlike BLAS, this rounds a row the same way whatever rows come with it."""
    return sum(
        (rows[:, [at]] * line for at, line in enumerate(matrix)),
        np.zeros((len(rows), matrix.shape[1])),
    )
