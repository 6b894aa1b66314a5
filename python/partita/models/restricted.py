"""The specification of a restricted Dirichlet process mixture, and the choice of route."""

from __future__ import annotations

from concurrent.futures import Executor
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import polars as pl

from partita.checks import choice, column_name, integer, number, part
from partita.curves import default, grids
from partita.curves.fit import CurveFit
from partita.curves.given import with_given_prior
from partita.curves.posterior import CurvePosterior, Setting
from partita.curves.sampled import Chains, Sampled
from partita.curves.series import Series
from partita.curves.solved import Solved
from partita.data.table import read_table
from partita.errors import ModelError
from partita.parts.likelihoods import Gaussian, Probit
from partita.parts.priors import NormalInverseGamma
from partita.parts.spec import Spec
from partita.running.schedule import Schedule
from partita.running.workers import Workers

_AFFORDABLE_DEFAULT, _AFFORDABLE_GIVEN = 5_000, 20_000
"""The most distinct values that "auto" solves exactly. The default prior costs more a run."""
_MOST_EXACT = 200_000


@dataclass(frozen=True)
class RestrictedDPM(Spec):
    """A curve: clusters are runs of consecutive `x`, each with its own polynomial and noise.

    `alpha` is the Dirichlet process's mass. `degree` is 0 to 3; by default each run averages over
    degrees. With a prior's `mean` or `cov`, coefficients are those of 1, x, x², ... in the data's
    units; without, the prior is centred on each run and scaled by the evidence.
    """

    response: str
    x: str
    _: KW_ONLY
    alpha: float | None = None
    degree: int | None = None
    likelihood: Gaussian | Probit | None = None

    def __post_init__(self) -> None:
        if column_name("response", self.response) == column_name("x", self.x):
            raise ModelError(f"{self.x!r} cannot be both the response and x")
        if self.alpha is not None:
            self._set(alpha=number("alpha", self.alpha, above=0))
        if self.degree is not None:
            self._set(degree=integer("degree", self.degree, least=0, most=3))
        part("likelihood", self.likelihood, Gaussian, Probit)

    def fit(
        self,
        data: object,
        *,
        method: Literal["auto", "exact", "rjmcmc"] = "auto",
        draws: int = 1000,
        burn_in: int = 1000,
        thin: int = 1,
        chains: int = 4,
        seed: int | None = None,
        threads: int | None = None,
        progress: bool | None = None,
        executor: Executor | None = None,
    ) -> CurveFit:
        """Fits the curve by the exact recursion or by reversible jump ("rjmcmc").

        "auto" is exact where that is affordable, runs the recursion on a grid of candidate
        boundaries for longer series, and samples a probit. `summary()` says which ran. The
        recursion's draws are independent, so it has no use for `burn_in`, `thin` or `executor`.
        """
        choice("method", method, ["auto", "exact", "rjmcmc"])
        schedule = Schedule.checked(draws, burn_in, thin, chains, seed)
        workers = Workers(threads, progress, executor)
        is_binary = isinstance(self.likelihood, Probit)
        if is_binary and method == "exact":
            raise ModelError(
                'method="exact" needs the Gaussian likelihood; use "rjmcmc" for Probit'
            )
        table = read_table(data, [self.response, self.x])
        series = Series.read(table, self.x, self.response, is_binary)
        if method == "exact" and series.size > _MOST_EXACT:
            raise ModelError(
                f'method="exact" takes at most {_MOST_EXACT:,} distinct values, as its time grows '
                f'with their square, and {self.x!r} has {series.size:,}; use "auto" or "rjmcmc"'
            )
        return CurveFit.of(
            lambda: _infer(self._resolve(table, series, threads), method, schedule, workers)
        )

    def _resolve(self, table: pl.DataFrame, series: Series, threads: int | None) -> Setting:
        prior, alpha = None if self.likelihood is None else self.likelihood.prior, self.alpha
        if prior is not None and (prior.mean is not None or prior.cov is not None):
            return Setting(
                self, table, with_given_prior(series, prior, alpha or 1.0, self.degree), []
            )
        if isinstance(self.likelihood, Probit):
            return Setting(self, table, *default.for_probit(series, alpha, self.degree))
        noise = prior if isinstance(prior, NormalInverseGamma) else NormalInverseGamma()
        return Setting(
            self, table, *default.for_gaussian(series, noise, alpha, self.degree, threads)
        )


def _infer(setting: Setting, method: str, schedule: Schedule, workers: Workers) -> CurvePosterior:
    problem, threads = setting.problem, workers.threads
    if method == "rjmcmc" or problem.is_binary:
        return Sampled.run(setting, Chains.start(problem, schedule, threads), schedule, workers)
    affordable = _AFFORDABLE_DEFAULT if problem.is_centred else _AFFORDABLE_GIVEN
    solve = grids.exact if method == "exact" or problem.series.size <= affordable else grids.fine
    return Solved(setting, solve(problem, threads), schedule, threads)
