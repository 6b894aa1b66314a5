from typing import Any

import numpy as np
from numpy.typing import NDArray
from partita.arrays import Floats
from partita.mixture.tables import Tables

class Mixtures:
    def __init__(
        self,
        settings: str,
        cohesion: str,
        clusters: list[int],
        unknowns: dict[str, NDArray[Any]],
        threads: int | None,
    ) -> None: ...
    def log_densities(self, rows: Tables, labels: NDArray[np.uint32] | None) -> Floats: ...
    def assignments(self, rows: Tables, matches: list[int], groups: int) -> Floats: ...
    def imputations(self, rows: Tables) -> Floats: ...
    def simulate(self, rows: int, seed: int) -> Floats: ...
