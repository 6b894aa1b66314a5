"""The posterior of `Mixture`."""

import dataclasses
import json
from typing import Any, NoReturn, Self

import numpy as np
import polars as pl
from scipy.special import logsumexp

from partita import _core
from partita.arrays import Floats, Integers
from partita.data.table import read_table
from partita.engine.moves import Moves
from partita.errors import DataError, ModelError
from partita.joint import words
from partita.joint.encoding import Encoding
from partita.joint.pilot import with_pinned_columns
from partita.joint.prior import COHESION, PRIOR, default_moves, first_updates, row_cost
from partita.joint.relevance import importance
from partita.memory import require_memory, require_result
from partita.mixture.chains import TRACED, Chains
from partita.mixture.posterior import SampledPartitions
from partita.mixture.problem import MOST_ROWS
from partita.mixture.sampler import Sampler
from partita.mixture.tables import Tables
from partita.parts.responses import tails
from partita.results.posterior import Roles, Saved, Stopped
from partita.running.length import Request
from partita.running.schedule import Schedule
from partita.running.workers import Workers

_PER_CLUSTER = ("size", "component", "counts")
_PREDICTING = 200
"""The draws behind predictions. Each holds every cluster's parameters, so few are needed."""
_CHUNK_ROWS = 20_000
_USUAL_CLUSTERS = 5


def make_sampler(model: Any, frame: pl.DataFrame, encoding: Encoding, moves: Moves) -> Sampler:
    numeric = [each.settings for each in encoding.numeric]
    columns = {"numeric": numeric, "frequencies": encoding.frequencies, "pinned": []}
    settings = {
        "cohesion": (model.cohesion or COHESION).settings(),
        "similarity": [],
        "nesting_mass": None,
        "watched": [],
        "response": {"columns": columns | {"prior": PRIOR, "start": first_updates(frame.height)}},
    }
    return Sampler(settings, encoding.tables(frame), moves)


class MixturePosterior(SampledPartitions):
    """`model` is a `Mixture`."""

    kind = "mixture"

    def __init__(
        self, model: Any, data: pl.DataFrame, encoding: Encoding, sampler: Sampler, chains: Chains
    ) -> None:
        super().__init__(sampler, chains)
        self.model, self.data, self.encoding = model, data, encoding
        self.roles = Roles("", tuple(data.columns), ())
        self._mixtures: dict[int, _core.Mixtures] = {}

    @classmethod
    def sample(
        cls,
        model: Any,
        data: object,
        request: Request,
        workers: Workers,
        moves: Moves | None,
    ) -> Self:
        frame = read_table(data, model.columns)
        if not 2 <= frame.height <= MOST_ROWS:
            raise DataError(f"Mixture takes 2 to {MOST_ROWS:,} rows, not {frame.height:,}")
        encoding = Encoding.learn(frame)
        _require_room(encoding, request.schedule.chains * request.schedule.draws)
        sampler = make_sampler(model, frame, encoding, moves or default_moves(frame.height))
        sampler = with_pinned_columns(sampler, workers.threads)
        cost = row_cost(len(encoding.numeric), len(encoding.categorical))
        chains, stop = sampler.start(dataclasses.replace(request, row_cost=cost), workers)
        return cls(model, frame, encoding, sampler, chains)._finished(stop, workers)

    def extend(self, draws: int, workers: Workers) -> Self:
        _require_room(self.encoding, self.schedule.chains * (self.schedule.draws + draws))
        chains, stop = self.sampler.extend(self.chains, draws, workers)
        longer = type(self)(self.model, self.data, self.encoding, self.sampler, chains)
        return longer._finished(stop, workers)

    def _finished(self, stop: KeyboardInterrupt | None, workers: Workers) -> Self:
        self.threads = workers.threads
        if stop is not None:
            raise Stopped(self)
        return self

    def to_saved(self) -> Saved:
        saved, settings = self.chains.to_saved(), self.sampler.settings
        values = {
            "encoding": self.encoding.to_plain(),
            "settings": settings,
            "moves": dataclasses.asdict(self.sampler.moves),
        }
        return Saved(saved.values | values, saved.arrays)

    @classmethod
    def from_saved(cls, model: Any, data: pl.DataFrame, schedule: Schedule, saved: Saved) -> Self:
        encoding, moves = Encoding.from_plain(saved.values["encoding"]), saved.values["moves"]
        sampler = Sampler(saved.values["settings"], encoding.tables(data), Moves(**moves))
        posterior = cls(model, data, encoding, sampler, Chains.from_saved(schedule, saved))
        for state in posterior.chains.states:
            sampler.core.check(state)
        posterior.mixtures(1)
        return posterior

    def mixtures(self, most: int | None = _PREDICTING) -> _core.Mixtures:
        """Those draws' clusters, gathered on first use."""
        chosen, length = self.chosen(most), self.schedule.draws
        if len(chosen) not in self._mixtures:
            parts: dict[str, list[Floats]] = {}
            for index, chain in enumerate(self.chains.draws):
                is_chosen = np.isin(np.arange(length) + index * length, chosen)
                by_cluster = np.repeat(is_chosen, chain["clusters"])
                for name in chain.keys() - {*TRACED, "cluster_of"}:
                    rows = by_cluster if name in _PER_CLUSTER else is_chosen
                    parts.setdefault(name, []).append(chain[name][rows])
            self._mixtures[len(chosen)] = _core.Mixtures(
                json.dumps(self.sampler.settings["response"]["columns"]),
                json.dumps(self.sampler.settings["cohesion"]),
                self.chains.joined("clusters")[chosen].tolist(),
                {name: np.concatenate(arrays) for name, arrays in parts.items()},
                self.threads,
            )
        return self._mixtures[len(chosen)]

    def subjects(self) -> pl.DataFrame:
        return self.data

    def notes(self) -> list[str]:
        return list(words.notes(self.model, self.data, self.encoding))

    def answer(self, partition: Integers) -> list[str]:
        return words.answer(self.n_clusters(), partition, self.relevance())

    def traces(self) -> dict[str, Floats]:
        traces = super().traces()
        traces["log_likelihood"] += self.encoding.log_jacobians(self.sampler.tables).sum()
        return traces

    def _left_out(self, start: int, stop: int, draws: int | None) -> Floats:
        rows = _part(self.sampler.tables, start, stop)
        labels = self._draws()[self._spaced(draws), start:stop].astype(np.uint32)
        values = self.mixtures(draws).log_densities(rows, labels)
        return np.ascontiguousarray(values.T + self.encoding.log_jacobians(rows))

    def relevance(self) -> pl.DataFrame:
        step = max(1, self.n_subjects // 50_000)
        draws = self._draws()[self._spaced(40), ::step]
        values, size = self.sampler.tables.response["columns"][::step], len(self.encoding.numeric)
        importances = [
            importance(column, draws, is_numeric=at < size) for at, column in enumerate(values.T)
        ]
        # With one cluster, the model cannot tell its own columns from the shared ones.
        is_used = self.chains.part("relevant") * (self.chains.part("clusters") > 1)
        table = pl.DataFrame(
            {
                "covariate": self.encoding.names,
                "importance": importances,
                "probability": is_used.mean(axis=(0, 1)),
            }
        )
        every = pl.DataFrame({"covariate": self.data.columns})
        table = every.join(table, on="covariate", how="left", maintain_order="left").fill_null(0.0)
        return table.sort("importance", "probability", descending=True, maintain_order=True)

    def _matches(self, partition: Integers) -> list[Integers]:
        """For each predicting draw, the estimated cluster that holds most of each of its own."""
        count = int(partition.max()) + 1
        matches: list[Integers] = []
        for index in self._spaced(_PREDICTING):
            labels = self._draws()[index].astype(np.intp)
            pairs = labels * count + partition.astype(np.intp)
            overlaps = np.bincount(pairs, minlength=(int(labels.max()) + 1) * count)
            matches.append(overlaps.reshape(-1, count).argmax(axis=1))
        return matches

    def cluster_coefficients(self, partition: Integers, level: float) -> pl.DataFrame:
        """Each cluster's share of the population, by a Bayesian bootstrap of each draw."""
        count, rng = int(partition.max()) + 1, np.random.default_rng(0)
        sizes = [
            np.bincount(match, np.bincount(self._draws()[index]), count)
            for index, match in zip(
                self._spaced(_PREDICTING), self._matches(partition), strict=True
            )
        ]
        weights = rng.gamma(np.repeat(sizes, 10, axis=0))
        shares = weights / weights.sum(axis=1, keepdims=True)
        lower, upper = np.quantile(shares, tails(level), axis=0)
        mean = np.mean(sizes, axis=0) / self.n_subjects
        return pl.DataFrame({"weight": mean, "weight_lower": lower, "weight_upper": upper})

    def read(self, new: object, width: int) -> tuple[pl.DataFrame, Tables]:
        """New rows, for which a result of `width` columns is wanted."""
        frame = read_table(new, self.data.columns)
        require_result(frame.height, width)
        return frame, self.encoding.tables(frame)

    def assign(self, new: object, partition: Integers) -> Floats:
        count = int(partition.max()) + 1
        _, rows = self.read(new, count + 2)
        matches = np.concatenate(self._matches(partition)).tolist()
        return self.mixtures().assignments(rows, matches, count).reshape(rows.count, count + 1)

    def log_density(self, new: object) -> Floats:
        _, rows = self.read(new, 1)
        values = self.encoding.log_jacobians(rows)
        for start in range(0, rows.count, _CHUNK_ROWS):
            by_draw = self.mixtures().log_densities(_part(rows, start, start + _CHUNK_ROWS), None)
            values[start : start + _CHUNK_ROWS] += logsumexp(by_draw, 1, 1 / by_draw.shape[1])
        return values

    def impute(self, new: object) -> pl.DataFrame:
        size = len(self.encoding.numeric)
        ends = np.cumsum([size, *map(len, self.encoding.frequencies)])
        frame, rows = self.read(new, int(ends[-1]))
        given = rows.response["columns"]
        values, has_holes = np.zeros(given.shape), np.isnan(given).any(axis=1)
        if has_holes.any():
            means = self.mixtures().imputations(
                Tables({"columns": given[has_holes]}, int(has_holes.sum()))
            )
            numbers, *shares = np.split(means, ends[:-1], axis=1)
            values[has_holes] = np.column_stack([numbers, *(p.argmax(axis=1) for p in shares)])
        guesses = self._whole(values, to_grid=False)
        filled = [_filled(frame[name], guesses[name]) for name in frame.columns]
        return new.with_columns(filled) if isinstance(new, pl.DataFrame) else pl.DataFrame(filled)

    def simulate(self, n: int, seed: int) -> pl.DataFrame:
        require_result(n, self.data.width)
        values = self.mixtures().simulate(n, seed).reshape(n, len(self.encoding.names))
        return self._whole(values, to_grid=True)

    def _whole(self, values: Floats, *, to_grid: bool) -> pl.DataFrame:
        """Encoded rows as a table like the training one, with its constant columns."""
        columns = {
            s.name: s for s in self.encoding.decoded(values, self.data.schema, to_grid=to_grid)
        }
        return pl.DataFrame(
            [
                columns[series.name]
                if series.name in columns
                else series.drop_nulls().gather(np.zeros(len(values), np.intp))
                for series in self.data
            ]
        )

    def _refuse(self, *_: object) -> NoReturn:
        raise ModelError(
            "a Mixture has no response. For a column's likely value, make it null and call "
            "impute(); for whole rows, call log_density(), assign() or simulate()"
        )

    predict = density = quantiles = survival = contrast = coefficients = _refuse  # type: ignore[assignment]


def _part(tables: Tables, start: int, stop: int) -> Tables:
    values = tables.response["columns"][start:stop]
    return Tables({"columns": values}, len(values))


def _filled(given: pl.Series, guesses: pl.Series) -> pl.Series:
    if not given.has_nulls():
        return given
    if not given.count():
        return guesses
    if given.dtype != guesses.dtype and not (given.dtype.is_numeric() or given.dtype.is_temporal()):
        given, guesses = given.cast(pl.String), guesses.cast(pl.String)
    return given.to_frame().select(pl.first().fill_null(guesses)).to_series()


def _require_room(encoding: Encoding, draws: int) -> None:
    size = len(encoding.numeric)
    numbers = (size + 1) * (size + 2) / 2 + sum(map(len, encoding.frequencies))
    require_memory(
        2 * 8 * numbers * (_USUAL_CLUSTERS + 1) * draws,
        f"{draws:,} draws of clusters with {len(encoding.names):,} columns",
        "keep fewer draws (thin runs as long and keeps less), or fewer columns",
    )
