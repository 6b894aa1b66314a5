"""A model and its data, with every default resolved, ready for the sampler."""

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from partita.arrays import Floats
from partita.data.codes import refuse_missing_codes
from partita.data.columns import Column
from partita.data.rows import unnamed
from partita.data.scales import require_computable
from partita.errors import DataError, ModelError
from partita.mixture.encoding import Encoding, read_terms
from partita.mixture.fan import Fan
from partita.mixture.layout import Layout, lay_out
from partita.mixture.logs import better_logged
from partita.mixture.regression_prior import least_squares, regression_settings
from partita.mixture.screen import default_powers
from partita.mixture.specification import Specification
from partita.mixture.surface import Surface
from partita.mixture.tables import Tables
from partita.mixture.training import learn_encoding, training_tables
from partita.parts.cohesions import DP, NGG, FiniteMixture
from partita.parts.likelihoods import Counts
from partita.parts.measured import Measured
from partita.parts.responses import Levels
from partita.parts.similarities import Covariates, Term
from partita.results.posterior import Saved

MOST_ROWS = 2**31 - 1

NESTING_MASS = 0.1
"""With ten patches, there is one cluster with prior probability 0.76."""
_FURTHER_CLUSTERS = 0.3
_ONE = FiniteMixture(components=1)
_MOST_LEVELS = 20
"""A covariate with more has effects in the trend, which pools them, and not in each cluster."""
_WATCHED = 5


@dataclass(frozen=True)
class Problem:
    spec: Specification
    layout: Layout
    encoding: Encoding
    tables: Tables
    settings: dict[str, Any]
    """The core's priors, on the scale of `tables`."""
    powers: dict[str, float]
    surface: Surface | None = None
    fan: Fan | None = None
    columns: dict[str, Column] = dataclasses.field(default_factory=dict)
    """The training columns, for as long as defaults are being resolved."""

    @classmethod
    def prepare(cls, spec: Specification, frame: pl.DataFrame) -> Problem:
        if not 2 <= frame.height <= MOST_ROWS:
            raise DataError(
                f"a fit needs 2 to {MOST_ROWS:,} rows, but the data has {frame.height:,}"
            )
        layout = lay_out(spec, frame)
        columns = {name: Column.learn(frame[name]) for name in spec.inputs}
        checked = _without_longest(spec, frame)
        require_computable(checked, spec.scaled_columns)
        if spec.response not in spec.scaled_columns and "time" not in (spec.timing or ()):
            refuse_missing_codes(checked, [spec.response])
        predictors = spec.predictors
        if spec.trend is not False and _has_default_predictors(spec):
            predictors = tuple(
                n for n in predictors if len(columns[n].levels or ()) <= _MOST_LEVELS
            )
        encoding = learn_encoding(dataclasses.replace(spec, predictors=predictors), layout, columns)
        tables = training_tables(encoding, layout)
        return cls(spec, layout, encoding, tables, {}, {}, columns=columns)._with_priors()

    def _with_priors(self) -> Problem:
        spec, regression = self.spec, regression_settings(self.spec, self.encoding, self.tables)
        problem = dataclasses.replace(self, settings={"response": {"regression": regression}})
        covariates = problem.covariates()
        powers = spec.similarity.powers(covariates.names)
        if self.surface and self.learns_powers:
            # What a trend leaves is mostly noise, so each covariate must earn its power from 0.
            powers = dict.fromkeys(powers, 0.0)
        elif powers and spec.similarity.leaves_powers_open:
            powers = problem.screened(covariates, keeps_others=True)
        return problem.with_powers(covariates, powers)

    def covariates(self) -> Covariates:
        columns = [self.columns[name] for name in self.spec.covariates]
        return Covariates.learn(columns, self.layout.subjects, self.spec.similarity)

    @property
    def learns_powers(self) -> bool:
        """A published model has only the screen."""
        return (
            self.spec.nested
            and bool(self.spec.covariates)
            and self.spec.similarity.leaves_powers_open
        )

    def screened(self, covariates: Covariates, *, keeps_others: bool) -> dict[str, float]:
        has_variance = self.spec.likelihood.has_noise
        return default_powers(
            covariates, self.tables, has_variance=has_variance, keeps_others=keeps_others
        )

    def with_logs(self) -> Problem | None:
        """The same model with long-tailed predictors logged, if one regression suggests it."""
        spec, layout, old = self.spec, self.layout, self.encoding
        if not (spec.trend is None and old.response.is_log and _has_default_predictors(spec)):
            return None
        if not (logged := better_logged(old.predictors, self.tables, layout.rows)):
            return None
        names = tuple(dict.fromkeys(each.column.name for each in old.predictors.features))
        return self._with_predictors(names, logged)._with_priors()

    def _with_predictors(self, names: tuple[str, ...], logged: Collection[str] = ()) -> Problem:
        """The response is read as before. The priors are still to be set."""
        spec = dataclasses.replace(self.spec, predictors=names)
        encoding = learn_encoding(spec, self.layout, self.columns, logged)
        encoding = dataclasses.replace(encoding, response=self.encoding.response)
        tables = training_tables(encoding, self.layout)
        return dataclasses.replace(self, encoding=encoding, tables=tables)

    def with_trend(self, threads: int | None) -> Problem | None:
        """The same model with a trend over its covariates, unless it can have none or needs
        none."""
        spec, layout, encoding, tables = self.spec, self.layout, self.encoding, self.tables
        names = [name for name in spec.covariates if name not in spec.shared]
        if spec.trend and not names:
            raise ModelError("trend=True needs covariates that are not shared, for it to run over")
        if spec.trend is False or not names:
            return None
        # One regression lacks the effects of a covariate with many levels, so cannot vouch for it.
        is_wide = len({f.column.name for f in encoding.predictors.features}) < len(spec.predictors)
        if _has_default_predictors(spec):
            # The surface has slopes of its own. Clusters' slopes beside it add only time.
            bare = self._with_predictors(())
            encoding, tables = bare.encoding, bare.tables
        features = enumerate(encoding.predictors.features, 1)
        linear = tuple(at for at, feature in features if feature.column.name not in names)
        columns = [self.columns[name] for name in names]
        surface = Surface.learn(
            layout.rows,
            columns,
            linear,
            encoding.response,
            tables,
            threads,
            is_forced=bool(spec.trend) or is_wide,
            regressors=self.tables.rows[:, :-1],
        )
        if surface is None:
            return None
        tables = _with_parts(tables, surface, None)
        return dataclasses.replace(
            self, encoding=encoding, tables=tables, surface=surface
        )._with_priors()

    def with_fan(self) -> Problem | None:
        """The same model with noise that varies from row to row, if the residuals suggest it."""
        is_open = self.learns_powers and self.spec.likelihood.prior is None and not self.fan
        if not (is_open and isinstance(self.encoding.response, Measured)):
            return None
        if (fan := Fan.learn(self.tables)) is None:
            return None
        tables = _with_parts(self.tables, None, fan)
        problem = dataclasses.replace(self, tables=tables, fan=fan)._with_priors()
        return problem.with_powers(self.covariates(), self.powers)

    def with_powers(self, covariates: Covariates, powers: dict[str, float]) -> Problem:
        """The same response, under a similarity with these powers."""
        powers = self.spec.similarity.tempered(powers, covariates.frame.height)
        terms = similarity_terms(self.spec, covariates, powers)
        encoding = dataclasses.replace(
            self.encoding, terms=tuple(features for _, features in terms)
        )
        tables = dataclasses.replace(
            self.tables, covariates=read_terms(encoding.terms, covariates.frame)
        )
        settings = (
            self.settings
            | partition_settings(self.spec, terms, tables.count, can_hide=self._can_hide_groups)
            | {"watched": _watched(tables)}
        )
        return dataclasses.replace(
            self, encoding=encoding, tables=tables, settings=settings, powers=powers
        )

    @property
    def _can_hide_groups(self) -> bool:
        """A mixture of yes-or-no responses is just another one, unless subjects have several."""
        response = self.encoding.response
        is_binary = isinstance(response, Levels) and len(response.levels) == 2
        return not is_binary or len(self.tables.rows) > self.tables.count

    @property
    def is_one_cluster(self) -> bool:
        """Whether the defaults have ruled more out."""
        return bool(self.settings["cohesion"] == _ONE.settings() != self.spec.cohesion.settings())

    @property
    def is_nested(self) -> bool:
        return self.settings["nesting_mass"] is not None

    @property
    def needed(self) -> list[str]:
        """The columns that a new row needs."""
        smoothed = [column.name for column in self.surface.trend.columns] if self.surface else []
        return list(dict.fromkeys([*self.encoding.columns, *smoothed]))

    def log_jacobian(self) -> Floats:
        """For each subject, what turns a log likelihood on the sampler's scale into the data's."""
        terms = self.encoding.response.read(self.layout.response, self.layout.censored).log_jacobian
        if "offset" in self.tables.response:
            limits = self.tables.response.get("limits")
            is_exact = True if limits is None else limits[:, 0] == limits[:, 1]
            terms = terms - is_exact * np.log(self.tables.response["offset"][:, 2])
        return self.layout.sum_by_subject(terms)

    def to_saved(self) -> Saved:
        surface = self.surface.to_saved() if self.surface else Saved({}, {})
        values = {
            "encoding": self.encoding.to_plain(),
            "settings": self.settings,
            "powers": self.powers,
            "fan": self.fan and vars(self.fan),
        }
        return Saved(values | surface.values, surface.arrays)

    @classmethod
    def from_saved(cls, spec: Specification, frame: pl.DataFrame, saved: Saved) -> Problem:
        layout, encoding = lay_out(spec, frame), Encoding.from_plain(saved.values["encoding"])
        surface, powers = Surface.from_saved(saved), saved.values["powers"]
        fan = Fan(**saved.values["fan"]) if saved.values.get("fan") else None
        tables = _with_parts(training_tables(encoding, layout), surface, fan)
        tables = dataclasses.replace(tables, covariates=read_terms(encoding.terms, layout.subjects))
        powers = {name: float(powers[name]) for name in [*powers, *spec.covariates]}
        return cls(spec, layout, encoding, tables, saved.values["settings"], powers, surface, fan)


def _without_longest(spec: Specification, frame: pl.DataFrame) -> pl.DataFrame:
    """A time or a count has a long tail, so one 999 that is near the rest on the log scale is no
    code for a missing value."""
    series = unnamed(frame[spec.response])
    is_logged = spec.flag or spec.timing or isinstance(spec.likelihood, Counts)
    if not (is_logged and series.dtype.is_numeric()):
        return frame
    values = series.cast(pl.Float64).to_numpy()
    logs = np.sort(np.log(values[values > 0]))
    if len(logs) < 3 or not 0 < logs[-1] - logs[-2] < logs[:-1].std():
        return frame
    others = series.clone().scatter(int(np.nanargmax(values)), None)
    return frame.with_columns(others.alias(spec.response))


def _has_default_predictors(spec: Specification) -> bool:
    covariates = tuple(name for name in spec.covariates if name not in spec.shared)
    return spec.likelihood.prior is None and spec.predictors == covariates


def _with_parts(tables: Tables, surface: Surface | None, fan: Fan | None) -> Tables:
    response = tables.response
    if surface:
        response = surface.applied(response, surface.trend.left_out)
    return dataclasses.replace(tables, response=fan.applied(response) if fan else response)


def similarity_terms(
    spec: Specification, covariates: Covariates, powers: dict[str, float]
) -> list[Term]:
    return spec.similarity.terms(covariates, powers) if powers else []


def partition_settings(
    spec: Specification, terms: list[Term], subjects: int, *, can_hide: bool = True
) -> dict[str, Any]:
    """The core's settings of the prior on partitions."""
    cohesion, mass = spec.cohesion, NESTING_MASS if spec.nested else None
    if spec.nested and not terms and cohesion == NGG() and spec.likelihood.prior is None:
        # With no covariate to shape them, patches would only cost time. This process expects
        # about as many clusters.
        cohesion, mass = DP(_FURTHER_CLUSTERS / np.log(1 + subjects)), None
        cohesion = cohesion if can_hide else _ONE
    return {
        "cohesion": cohesion.settings(),
        "similarity": [settings for settings, _ in terms],
        "nesting_mass": mass,
        "watched": [],
        "traces_given_parameters": spec.likelihood.prior is None,
    }


def _watched(tables: Tables) -> list[int]:
    """Subjects spread along a least-squares fit, from near one end to near the other."""
    fitted = tables.rows[:, -1] - least_squares(tables)[2]
    rows = np.argsort(fitted, kind="stable")[
        (np.arange(_WATCHED) * 2 + 1) * len(fitted) // (2 * _WATCHED)
    ]
    subjects = rows if tables.starts is None else np.searchsorted(tables.starts, rows, "right") - 1
    return sorted(set(subjects.tolist()))
