"""Whether the chains agree."""

import math
import sys
import warnings
from dataclasses import dataclass
from types import FrameType

import numpy as np
import polars as pl

from partita import _core
from partita.errors import ConvergenceWarning
from partita.results.posterior import Posterior

R_HAT_LIMIT = 1.05


@dataclass(frozen=True)
class Diagnosis:
    """R-hat and effective sample size per quantity; NaN with fewer than four draws a chain."""

    values: dict[str, tuple[float, float]]
    chains: int
    draws: int

    @classmethod
    def of(cls, posterior: Posterior) -> Diagnosis:
        traces = posterior.traces()
        stacked = np.array(list(traces.values()), np.float64)
        values = _core.diagnose(stacked, 1 if stacked.size < 100_000 else posterior.threads)
        return cls(dict(zip(traces, values, strict=True)), *stacked.shape[1:])

    def table(self) -> pl.DataFrame:
        r_hat, ess = zip(*self.values.values(), strict=True)
        return pl.DataFrame({"quantity": [*self.values], "r_hat": r_hat, "ess": ess}).fill_nan(None)

    def complaint(self) -> str | None:
        """What is wrong and what to do, or None if the chains agree."""
        limit = max(R_HAT_LIMIT, self._chance_limit())
        high = sorted((-r_hat, name) for name, (r_hat, _) in self.values.items() if r_hat > limit)
        if not high:
            return None
        listed = ", ".join(f"{-r_hat:.2f} for {name}" for r_hat, name in high[:3])
        more = f", and too high for {len(high) - 3} more" if len(high) > 3 else ""
        parties = "The chains" if self.chains > 1 else "The two halves of the chain"
        return (
            f"{parties} disagree: R-hat is {listed}{more}, where at most {R_HAT_LIMIT} is wanted. "
            "Draw more with fit.extend(draws), or refit with a longer burn_in; "
            "fit.diagnostics() and fit.plot.traces() show the details."
        )

    def _chance_limit(self) -> float:
        """The R-hat that independent draws exceed less than once in a thousand times.

        Their R-hat² is about 1 + (χ²/df − 1) / length; the tail bound is Laurent and Massart's.
        """
        exponent = 7 / (2 * self.chains - 1)
        return math.sqrt(1 + 2 * (math.sqrt(exponent) + exponent) / max(self.draws // 2 - 1, 1))


def warn_if_unsettled(posterior: Posterior) -> None:
    """Warns at the caller's own line. Independent draws need no check."""
    if posterior.is_sampled and (complaint := Diagnosis.of(posterior).complaint()):
        frame: FrameType | None = sys._getframe()
        depth = 1
        while frame and frame.f_globals.get("__name__", "").startswith("partita."):
            frame, depth = frame.f_back, depth + 1
        warnings.warn(complaint, ConvergenceWarning, stacklevel=depth)
