"""The sampled posterior of any product partition model, whatever its response."""

from collections.abc import Iterator

import numpy as np

from partita import _core
from partita.arrays import Floats, Integers
from partita.errors import ModelError
from partita.memory import require_memory
from partita.mixture.chains import Chains
from partita.mixture.sampler import Sampler
from partita.mixture.tables import Tables
from partita.results.answer import in_words
from partita.results.posterior import Posterior

_LEAST_PREDICTING = 500
_PREDICTING_SHARE = 8
"""Predictions use one draw in this many, or at least that many, evenly spaced. Neighbouring draws
are so alike that the rest would add little but time."""
_ANSWERING = 100


class SampledPartitions(Posterior):
    """Chains, and predictors rebuilt from them."""

    def __init__(self, sampler: Sampler, chains: Chains) -> None:
        self.sampler, self.chains, self.schedule = sampler, chains, chains.schedule
        self.label_step = chains.label_step
        self._predictors: dict[int, _core.Predictor] = {}

    @property
    def n_subjects(self) -> int:
        return self.sampler.tables.count

    @property
    def labels(self) -> Integers:
        return self.chains.labels

    def traces(self) -> dict[str, Floats]:
        names = {"k": "clusters", "log_likelihood": "log_likelihood"}
        return {name: self.chains.part(part)[:, :, 0] for name, part in names.items()}

    def chosen(self, most: int | None = None) -> Integers:
        """At most that many evenly spaced draws; by default, as many as predictions use."""
        return self.chains.labelled()[self._spaced(most)]

    def _spaced(self, most: int | None) -> Integers:
        """The same, counting only the draws that have labels."""
        total = len(self.chains.labelled())
        usual = total
        if total > 2 * _LEAST_PREDICTING:
            usual = max(_LEAST_PREDICTING, total * self.label_step // _PREDICTING_SHARE)
        return np.linspace(0, total - 1, min(most or usual, total)).round().astype(np.intp)

    def answer(self, partition: Integers) -> list[str]:
        def assign(subjects: Integers) -> Floats:
            covariates = [table[subjects] for table in self.sampler.tables.covariates]
            tables = Tables({}, len(subjects), covariates)
            return self.predictor(_ANSWERING).assignments(tables, partition.tolist())

        return in_words(self, partition, assign) if self.roles.response else []

    def predictor(self, most: int | None = None) -> _core.Predictor:
        """Those draws' patches and clusters, rebuilt on first use."""
        chosen = self._spaced(most)
        if len(chosen) not in self._predictors:
            tables, record = self.sampler.tables, self.chains.record(chosen)
            by_patch = 10 + sum(8 * table.shape[1] for table in tables.covariates)
            by_cluster = 30 + max(table.shape[1] for table in tables.response.values()) ** 2 / 2
            size = by_patch * (record["patches"][chosen] + 3.0) + by_cluster * (
                record["clusters"][chosen] + 3.0
            )
            require_memory(
                8 * size.sum(),
                "holding the draws' clusters",
                "fit with fewer draws, or fewer predictors",
            )
            labels = np.require(self.chains.patch_labels, requirements=("C", "A")).reshape(
                -1, self.n_subjects
            )
            self._predictors[len(chosen)] = _core.Predictor(
                self.sampler.core, labels, record, self.threads
            )
        return self._predictors[len(chosen)]

    def log_likelihood(self, start: int, stop: int) -> Floats:
        if self.label_step > 1:
            raise ModelError(
                "so large a fit keeps too few labels for this; pass log_likelihood=False"
            )
        shape = self.schedule.chains, self.schedule.draws
        return self._left_out(start, stop, shape[0] * shape[1]).reshape(*shape, stop - start)

    def left_out(self, start: int, stop: int) -> Floats:
        return self._left_out(start, stop, None)

    def _left_out(self, start: int, stop: int, draws: int | None) -> Floats:
        return self.predictor(draws).left_out(start, stop)

    def check(self) -> None:
        """Fails unless the draws and states are those of the model, as a saved file's may not
        be."""
        tables = self.sampler.tables
        most = max(10**6, tables.count, *map(len, tables.response.values()))
        if any(count > most for count in _whole_numbers(self.sampler.settings)):
            raise ValueError("a count in the settings is out of range")
        for state in self.chains.states:
            self.sampler.core.check(state)
        self.predictor(1)


def _whole_numbers(plain: object) -> Iterator[int]:
    if isinstance(plain, int):
        yield plain
    elif isinstance(plain, dict | list):
        for item in plain.values() if isinstance(plain, dict) else plain:
            yield from _whole_numbers(item)
