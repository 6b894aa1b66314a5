"""How long to sample, shared by every model's `fit` and by `extend`."""

import secrets
from dataclasses import dataclass

from partita.checks import integer


@dataclass(frozen=True)
class Schedule:
    """Everything that decides the draws. `draws` is the number kept per chain."""

    draws: int
    burn_in: int
    thin: int
    chains: int
    seed: int

    @classmethod
    def checked(
        cls, draws: int, burn_in: int, thin: int, chains: int, seed: int | None
    ) -> Schedule:
        """A schedule from `fit`'s arguments, with a fresh seed if none is given."""
        seed = secrets.randbits(63) if seed is None else seed
        return cls(
            draws=integer("draws", draws, least=1),
            burn_in=integer("burn_in", burn_in, least=0, most=10**12),
            thin=integer("thin", thin, least=1, most=10**9),
            chains=integer("chains", chains, least=1, most=1024),
            seed=integer("seed", seed, least=0, most=2**64 - 1),
        )
