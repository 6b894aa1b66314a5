"""What a prior on partitions expects, before any response is seen."""

import dataclasses
import json
import math

import numpy as np
import polars as pl

from partita import _core
from partita.arrays import Floats, Integers
from partita.checks import integer, number, part
from partita.data.columns import Column
from partita.data.table import read_table
from partita.engine.moves import Moves
from partita.errors import DataError, ModelError
from partita.mixture.encoding import read_terms
from partita.mixture.layout import lay_out
from partita.mixture.problem import MOST_ROWS, partition_settings, similarity_terms
from partita.mixture.sampler import Sampler
from partita.mixture.tables import Tables
from partita.models.partition_model import PartitionModel
from partita.parts.cohesions import DP, NGG, Cohesion, FiniteMixture, PitmanYor
from partita.parts.priors import Beta, Gamma
from partita.parts.similarities import Covariates
from partita.results.partitions import k_table
from partita.running.length import Request
from partita.running.workers import Workers


def prior_partitions(
    model: PartitionModel,
    data: object,
    *,
    draws: int = 1000,
    burn_in: int = 1000,
    thin: int = 1,
    chains: int = 4,
    seed: int | None = None,
    threads: int | None = None,
) -> Integers:
    """Labels (chains, draws, subjects) from the model's prior given the covariates in `data`.

    No response is read, so a power that `fit` would choose by relevance is 1 here.

    Parameters
    ----------
    model : A `PPMx`, `DPM`, `JointDPM` or `GapTimes`.
    data, draws, burn_in, thin, chains, seed, threads : As for the model's `fit`.
    """
    part("model", model, *PartitionModel.__subclasses__(), optional=False)
    request = Request.checked(draws, burn_in, thin, chains, seed)
    spec = dataclasses.replace(model.specification(), censored=None, event=None)
    names = [spec.subject, *spec.covariates, *(spec.timing or {}).values()]
    columns = list(dict.fromkeys(name for name in names if name)) or spec.columns
    frame = lay_out(spec, read_table(data, columns, identifiers=[spec.subject])).subjects
    if not frame.height:
        raise DataError("the data has no rows")
    learnt = [Column.learn(frame[name]) for name in spec.covariates]
    covariates = Covariates.learn(learnt, frame, spec.similarity)
    terms = similarity_terms(spec, covariates, spec.similarity.powers(covariates.names))
    tables = Tables({}, frame.height, read_terms(tuple(features for _, features in terms), frame))
    settings = partition_settings(spec, terms, frame.height) | {
        "response": {"none": {"subjects": frame.height}}
    }
    sampler = Sampler(settings, tables, Moves())
    sampled, stop = sampler.start(request, Workers(threads))
    if stop is not None:
        raise stop
    return sampled.labels


def prior_n_clusters(cohesion: Cohesion, n: int) -> pl.DataFrame:
    """The exact law of k for `n` subjects with no similarity: columns `k, probability`.

    Parameters
    ----------
    cohesion : One whose parameters are fixed numbers.
    n : The number of subjects.
    """
    law = _law(cohesion, n)
    return k_table(np.arange(1, len(law) + 1), law)


def cohesion_for(clusters: float, n: int, like: Cohesion | None = None) -> Cohesion:
    """`like` (by default `NGG()`), with the kappa, alpha or rate that expects that many clusters.

    The expectation is for `n` subjects with no similarity.

    Parameters
    ----------
    clusters : The expected number of clusters.
    n : The number of subjects.
    like : The cohesion whose other parameters are kept.
    """
    cohesion = NGG() if like is None else like
    part("like", cohesion, NGG, DP, PitmanYor, FiniteMixture)
    wanted = number("clusters", clusters, above=1, below=integer("n", n, least=2))
    name = dataclasses.fields(cohesion)[0].name  # type: ignore[arg-type]
    # A Pitman–Yor alpha may be as low as -discount, so the search is over its distance from that.
    discount = cohesion.discount if isinstance(cohesion, PitmanYor) else 0.0
    floor = -discount if isinstance(discount, float) else 0.0

    def with_mass(log_mass: float) -> Cohesion:
        return dataclasses.replace(cohesion, **{name: floor + math.exp(log_mass)})  # type: ignore[type-var]

    def expected(log_mass: float) -> float:
        law = _law(with_mass(log_mass), n)
        return float(law @ np.arange(1, len(law) + 1))

    low, high = -20.0, 0.0
    while (most := expected(high)) < wanted and high < 11:
        low, high = high, high + 1
    if not (least := expected(-20.0)) < wanted <= most:
        bound = f"at least {least:.3g}" if wanted <= least else f"at most {most:.3g}"
        raise ModelError(
            f"whatever its {name}, {cohesion} expects {bound} clusters "
            f"among {n:,} subjects, not {wanted:g}"
        )
    while high - low > 1e-7:
        middle = (low + high) / 2
        low, high = (middle, high) if expected(middle) < wanted else (low, middle)
    return with_mass(high)


def _law(cohesion: Cohesion, n: int) -> Floats:
    part("cohesion", cohesion, *Cohesion.__subclasses__(), optional=False)
    if any(isinstance(value, Gamma | Beta) for value in vars(cohesion).values()):
        raise ModelError(
            "the exact law needs a cohesion of fixed numbers; "
            "under a hyperprior, sample it with prior_partitions"
        )
    n = integer("n", n, least=1, most=MOST_ROWS)
    return np.array(_core.law_of_clusters(json.dumps(cohesion.settings()), n))
