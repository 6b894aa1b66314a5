"""Short, plain NumPy versions of the samplers: the tests' oracle and the benchmarks' baseline."""

from partita.reference import restricted
from partita.reference.enumeration import Enumeration
from partita.reference.gibbs import Draws, sample

__all__ = ["Draws", "Enumeration", "restricted", "sample"]
