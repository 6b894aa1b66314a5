"""The specification of a restricted Dirichlet process mixture, and the choice of route."""

import datetime
from concurrent.futures import Executor
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from partita.checks import choice, column_name, integer, number, part
from partita.curves import counts, gaussian, grids, probit
from partita.curves.fit import CurveFit
from partita.curves.given import with_given_prior
from partita.curves.posterior import CurvePosterior
from partita.curves.problem import Problem
from partita.curves.resolved import Resolved
from partita.curves.sampled import Sampled
from partita.curves.series import Series
from partita.curves.solved import Solved
from partita.data.codes import refuse_missing_codes
from partita.data.table import read_table
from partita.errors import ModelError
from partita.parts.likelihoods import Counts, Gaussian, Probit
from partita.parts.spec import Spec
from partita.running.schedule import Schedule
from partita.running.workers import Workers

_AFFORDABLE_DEFAULT, _AFFORDABLE_GIVEN = 1_000, 20_000
"""The most distinct values that "auto" solves exactly. The default prior costs more a run."""
_MOST_EXACT = 200_000


@dataclass(frozen=True)
class RestrictedDPM(Spec):
    """A curve or a time series: clusters are runs of consecutive `x`, each with its own model.

    By default a run has a polynomial and a noise level, and the fit allows for a season,
    autocorrelation, outliers and ties. With a prior's `mean` or `cov` it is the published model:
    coefficients of 1, x, x², ... in the data's units, and independent Gaussian noise.

    Parameters
    ----------
    response : The column to explain.
    x : The column of numbers, dates or timestamps that orders the rows.
    alpha : The Dirichlet process's mass. By default the evidence chooses it.
    degree : Of each run's polynomial, 0 to 3. By default each run averages over degrees.
    likelihood : `Gaussian()`, the default; `Probit()`; or `Counts()`, with one rate a run.
    exposure : For `Counts`, the column that each row's rate is multiplied by.
    season : The period in units of x, which are days for dates. `None` finds it, and `False`
        means that there is none.
    """

    response: str
    x: str
    _: KW_ONLY
    alpha: float | None = None
    degree: int | None = None
    likelihood: Gaussian | Probit | Counts | None = None
    exposure: str | None = None
    season: float | Literal[False] | None = None

    def __post_init__(self) -> None:
        if column_name("response", self.response) == column_name("x", self.x):
            raise ModelError(f"{self.x!r} cannot be both the response and x")
        if self.alpha is not None:
            self._set(alpha=number("alpha", self.alpha, above=0))
        if self.degree is not None:
            self._set(degree=integer("degree", self.degree, least=0, most=3))
        part("likelihood", self.likelihood, Gaussian, Probit, Counts)
        if isinstance(self.likelihood, Counts):
            if self.degree or self.likelihood.prior is not None:
                raise ModelError("a curve of Counts has one rate a run: give no degree or prior")
        elif self.exposure is not None:
            raise ModelError("exposure needs likelihood=Counts()")
        if self.exposure is not None and column_name("exposure", self.exposure) == self.response:
            raise ModelError(f"{self.exposure!r} cannot be both the response and the exposure")
        if self.season is not None and self.season is not False:
            period: object = self.season
            if isinstance(period, datetime.timedelta):
                period = period / datetime.timedelta(days=1)
            self._set(season=number("season", period, above=0))
            if self._is_published() or isinstance(self.likelihood, Probit):
                raise ModelError("season needs Gaussian() or Counts(), with no prior's mean or cov")

    def fit(
        self,
        data: object,
        *,
        method: Literal["auto", "exact", "rjmcmc"] = "auto",
        draws: int = 1000,
        burn_in: int | None = None,
        thin: int | None = None,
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

        Parameters
        ----------
        data : A table, or the path of a file that holds one.
        method : "auto", "exact" or "rjmcmc".
        draws : The partitions kept from each chain.
        burn_in : The iterations dropped from the start of each chain.
        thin : The iterations for each draw.
        chains : The number of chains.
        seed : Fixes the draws. The recursion's other results do not depend on it.
        threads : By default, every core.
        progress : Whether to show a bar. By default, in a terminal or a notebook.
        executor : Runs the chains elsewhere.
        """
        choice("method", method, ["auto", "exact", "rjmcmc"])
        schedule = Schedule.checked(
            draws, 1000 if burn_in is None else burn_in, 1 if thin is None else thin, chains, seed
        )
        workers = Workers(threads, progress, executor)
        if isinstance(self.likelihood, Probit) and method == "exact":
            raise ModelError(
                'method="exact" needs the Gaussian likelihood or Counts; use "rjmcmc" for Probit'
            )
        names = dict.fromkeys(filter(None, [self.response, self.x, self.exposure]))
        table = read_table(data, list(names))
        refuse_missing_codes(table, names)
        series = Series.read(table, self)
        if method == "exact" and series.size > _MOST_EXACT:
            raise ModelError(
                f'method="exact" takes at most {_MOST_EXACT:,} distinct values, as its time grows '
                f'with their square, and {self.x!r} has {series.size:,}; use "auto" or "rjmcmc"'
            )

        def infer() -> CurvePosterior:
            resolved = Resolved(self, table, *self._resolve(series, threads))
            return _infer(resolved, method, schedule, workers)

        return CurveFit.of(infer)

    def _is_published(self) -> bool:
        prior = None if self.likelihood is None else self.likelihood.prior
        return prior is not None and (prior.mean is not None or prior.cov is not None)

    def _resolve(self, series: Series, threads: int | None) -> tuple[Problem, list[str]]:
        if self.likelihood and self.likelihood.prior and self._is_published():
            return with_given_prior(
                series, self.likelihood.prior, self.alpha or 1.0, self.degree
            ), []
        if isinstance(self.likelihood, Probit):
            return probit.resolve(series, self)
        if isinstance(self.likelihood, Counts):
            return counts.resolve(series, self, threads)
        return gaussian.resolve(series, self, threads)


def _infer(resolved: Resolved, method: str, schedule: Schedule, workers: Workers) -> CurvePosterior:
    problem, threads = resolved.problem, workers.threads
    if method == "rjmcmc" or not problem.has_recursion:
        return Sampled.start(resolved, schedule, workers)
    affordable = _AFFORDABLE_DEFAULT if problem.is_centred else _AFFORDABLE_GIVEN
    solve = grids.exact if method == "exact" or problem.series.size <= affordable else grids.fine
    return Solved(resolved, solve(problem, threads), schedule, threads)
