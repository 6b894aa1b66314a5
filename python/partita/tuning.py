"""Choosing a similarity's lam or power by leave-one-out predictive score."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from partita.checks import part
from partita.data.table import read_table
from partita.engine.moves import Moves
from partita.errors import ModelError
from partita.mixture.problem import Problem
from partita.models.gap_times import GapTimes
from partita.models.ppmx import PPMx
from partita.parts.similarities import Compactness, NoSimilarity
from partita.results.fit import Fit
from partita.results.loo import leave_one_out
from partita.running.length import Request
from partita.running.workers import Workers

_MULTIPLES = (0.125, 0.25, 0.5, 1.0, 2.0)


@dataclass(frozen=True)
class Tuning:
    """The best candidate's fit, and `scores`: each candidate's `elpd` and its `se`, best first."""

    fit: Fit
    scores: pl.DataFrame

    @property
    def model(self) -> Any:
        return self.fit.posterior.model


def tune(
    model: PPMx | GapTimes,
    data: object,
    *,
    lam: Iterable[float] | None = None,
    power: Iterable[float] | None = None,
    draws: int = 1000,
    burn_in: int | None = None,
    thin: int | None = None,
    chains: int = 4,
    seed: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    executor: Executor | None = None,
) -> Tuning:
    """Fits `model` with each `lam` and `power`, and keeps the fit of highest PSIS-LOO score.

    With neither given, it tries 1/8 to 2 times the model's own: its lam for `Compactness`, and
    its powers otherwise. A `lam` that you list is fitted as if given to `Compactness`.

    Parameters
    ----------
    model : A `PPMx` or `GapTimes`.
    lam, power : The values to try.
    data, draws, burn_in, thin, chains, seed, threads, progress, executor : As for its `fit`.
    """
    part("model", model, PPMx, GapTimes, optional=False)
    schedule = Request.checked(draws, burn_in, thin, chains, seed)
    workers = Workers(threads, progress, executor)
    spec = model.specification()
    similarity: Any = spec.similarity
    if isinstance(similarity, NoSimilarity) or not spec.covariates:
        raise ModelError("the model has no similarity to tune")
    if lam is not None and not isinstance(similarity, Compactness):
        raise ModelError(f"{type(similarity).__name__} has no lam; tune its power")
    frame = read_table(data, spec.columns, identifiers=[spec.subject])
    grid = {
        name: _listed(name, values)
        for name, values in (("lam", lam), ("power", power))
        if values is not None
    }
    shown = changes = [
        dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())
    ]
    if not grid:
        shown, changes = _around_default(Problem.prepare(spec, frame))
    candidates = [
        dataclasses.replace(
            model, nested=spec.nested, similarity=dataclasses.replace(similarity, **change)
        )
        for change in changes
    ]

    best: tuple[float, Fit] | None = None
    rows = []
    for row, (fit, elpd, se) in zip(
        shown, _scored(candidates, frame, schedule, workers), strict=True
    ):
        rows.append(
            {**row, "elpd": elpd, "se": se, "k": float(np.mean(fit.posterior.traces()["k"]))}
        )
        if best is None or elpd > best[0]:
            best = elpd, fit
    assert best is not None
    chosen = best[1].posterior
    chosen.threads = threads
    return Tuning(
        model.fit_type.of(lambda: chosen),
        pl.DataFrame(rows).sort("elpd", descending=True, maintain_order=True),
    )


def _listed(argument: str, values: Iterable[float]) -> list[float]:
    listed = (
        list(values) if isinstance(values, Iterable) and not isinstance(values, str | dict) else []
    )
    if not listed:
        raise ModelError(f"{argument} must list the values to try, not {values!r}")
    return listed


def _around_default(problem: Problem) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The candidates as the scores show them, and as changes to the similarity."""
    similarity = problem.spec.similarity
    if isinstance(similarity, Compactness):
        terms = list(zip(problem.settings["similarity"], problem.encoding.terms, strict=True))
        strengths = similarity.strengths(terms, problem.powers)
        if not strengths:
            raise ModelError("no covariate varies, so there is no lam to tune")
        changes = [strengths | {"lam": strengths["lam"] * times} for times in _MULTIPLES]
        return changes, changes
    own = similarity.tempered(problem.powers, problem.tables.count)
    powers = [{name: power * times for name, power in own.items()} for times in _MULTIPLES]
    return [{"power_factor": times} for times in _MULTIPLES], [{"power": power} for power in powers]


def _scored(
    candidates: list[PPMx | GapTimes], frame: pl.DataFrame, schedule: Request, workers: Workers
) -> Iterator[tuple[Fit, float, float]]:
    if workers.executor is None:
        return (_fit_and_score(model, frame, schedule, workers) for model in candidates)
    repeated = (
        [value] * len(candidates) for value in (frame, schedule, Workers(threads=1, progress=False))
    )
    return workers.executor.map(_fit_and_score, candidates, *repeated)


def _fit_and_score(
    model: PPMx | GapTimes, frame: pl.DataFrame, schedule: Request, workers: Workers
) -> tuple[Fit, float, float]:
    posterior = model.posterior_type.sample(model, frame, schedule, workers, Moves())
    score = leave_one_out(posterior)
    return model.fit_type(posterior), score.elpd, score.se
