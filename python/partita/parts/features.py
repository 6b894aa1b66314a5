"""Columns as standardised numbers, the same way at fit and at prediction."""

import dataclasses
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from partita.arrays import Flags, Floats, Integers, row_product
from partita.data.columns import Column
from partita.data.scales import centre_and_scale, without_wild
from partita.errors import DataError

FARTHEST = 1e15
"""Standard deviations from the fitted data. Products of squares overflow not far beyond."""


@dataclass(frozen=True)
class Feature:
    """One number per row: (reading − centre) / scale, or NaN if the value is missing."""

    column: Column
    reading: Literal["number", "log", "code"] | int = "number"
    """The value, its logarithm, its level's index, or whether it has the level at this index."""
    centre: float = 0.0
    scale: float = 1.0
    constant: bool = False
    shift: float = 0.0
    least: float = 1.0
    """A logarithm is of the value plus `shift`, or of `least` if that is more."""

    def __post_init__(self) -> None:
        """A saved file may hold anything."""
        is_level = (
            self.reading in range(len(self.column.levels or ())) and type(self.reading) is int
        )
        is_finite = np.isfinite([self.centre, self.scale, self.shift, self.least]).all()
        is_scaled = is_finite and self.scale > 0 and self.least > 0
        if not (is_scaled and (is_level or self.reading in ("number", "log", "code"))):
            raise DataError(f"column {self.column.name!r} cannot be put on a scale")

    @classmethod
    def standardised(cls, column: Column, frame: pl.DataFrame, *, robust: bool = True) -> Feature:
        """A number over its standard deviation, or over half its range if it has two values."""
        values = column.numbers(frame[column.name])
        centre, scale = centre_and_scale(without_wild(values) if robust else values)
        if scale and column.levels is not None:
            scale = (column.levels[1] - column.levels[0]) / 2
        return cls(column, "number", centre, scale or abs(centre) or 1.0, constant=not scale)

    @classmethod
    def logged(cls, column: Column, frame: pl.DataFrame) -> Feature:
        """For numbers that are never negative. Any zeros shift them by the least positive one."""
        values = column.numbers(frame[column.name])
        lowest = float(values[values > 0].min())
        shift = float(f"{lowest:.1g}") if (values == 0).any() else 0.0
        centre, scale = centre_and_scale(np.log(values + shift))
        return cls(column, "log", centre, scale, shift=shift, least=shift or lowest / 2)

    def scaled(self, values: Floats) -> Floats:
        if self.reading == "log":
            values = np.log(np.maximum(values + self.shift, self.least))
        return (values - self.centre) / self.scale

    def unscaled(self, values: Floats) -> Floats:
        values = values * self.scale + self.centre
        return np.exp(values) - self.shift if self.reading == "log" else values

    @property
    def name(self) -> str:
        if self.reading == "log":
            return f"log({self.column.name}{f' + {self.shift:g}' if self.shift else ''})"
        if isinstance(self.reading, str) or self.column.levels is None:
            return self.column.name
        return f"{self.column.name}[{self.column.levels[self.reading]}]"


def regressors(
    columns: list[Column], frame: pl.DataFrame, logged: Collection[str] = ()
) -> tuple[Feature, ...]:
    """Numbers as they stand or `logged`, and text as dummies against its first level."""
    features: list[Feature] = []
    for column in columns:
        if column.kind != "text" or column.levels is None:
            learn = Feature.logged if column.name in logged else Feature.standardised
            features.append(learn(column, frame))
            continue
        codes = column.codes(frame[column.name])
        counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp), minlength=len(column.levels))
        shares = counts / max(int(counts.sum()), 1)
        features += [Feature(column, at, float(shares[at]), 0.5) for at in range(1, len(shares))]
    return tuple(features)


@dataclass(frozen=True)
class Features:
    """Features side by side."""

    features: tuple[Feature, ...] = ()
    covariance: tuple[tuple[float, ...], ...] | None = None
    """Of the standardised training values, where `filled` or `whitened` needs it."""

    def __len__(self) -> int:
        return len(self.features)

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def centres(self) -> Floats:
        return np.array([feature.centre for feature in self.features])

    @property
    def scales(self) -> Floats:
        return np.array([feature.scale for feature in self.features])

    def read(self, frame: pl.DataFrame, out: Floats | None = None) -> Floats:
        """(rows, features)."""
        out = np.empty((frame.height, len(self))) if out is None else out
        coded, codes = None, np.empty(0)
        for index, feature in enumerate(self.features):
            column, series = feature.column, frame[feature.column.name]
            if feature.reading in ("number", "log"):
                values = column.numbers(series)
            else:
                coded, codes = column, codes if coded == column else column.codes(series)
                values = (
                    codes if feature.reading == "code" else codes * 0 + (codes == feature.reading)
                )
            values = feature.scaled(values)
            if (far := np.abs(values) > FARTHEST).any():
                raise DataError(
                    f"column {column.name!r} is more than {FARTHEST:g} standard deviations from "
                    f"the fitted data in row {far.argmax()}"
                )
            out[:, index] = values
        return out

    def with_covariance(self, values: Floats) -> Features:
        """Learns the covariance from `read`'s values, each pair from the rows that have both."""
        missing = np.isnan(values)
        counts: Floats | int = len(values)
        if missing.any():
            counts, values = (~missing).T.astype(float) @ ~missing, np.where(missing, 0.0, values)
        covariance = values.T @ values / np.maximum(counts - 1, 1)
        # Pairs seen in different rows need not fit together, and repeated columns are singular.
        spectrum, axes = np.linalg.eigh(covariance)
        floor = 0.05 if missing.any() else 1e-10
        if spectrum.size and spectrum[0] < floor:
            covariance = (axes * np.maximum(spectrum, floor)) @ axes.T
        return dataclasses.replace(self, covariance=tuple(map(tuple, covariance.tolist())))

    def fill(self, values: Floats) -> None:
        """Replaces each missing value by its least-squares prediction from the rest of its row."""
        for rows, seen in patterns(np.isnan(values), complete=False):
            values[np.ix_(rows, np.flatnonzero(~seen))] = self.expected(values[rows], seen)

    def expected(self, values: Floats, seen: Flags) -> Floats:
        """The least-squares prediction of the other columns from those that are `seen`."""
        covariance = np.array(self.covariance)
        known = covariance[np.ix_(seen, seen)] + 1e-3 * np.eye(seen.sum())
        return row_product(values[:, seen], np.linalg.solve(known, covariance[np.ix_(seen, ~seen)]))

    def whiten(self, values: Floats) -> None:
        """Whitens each row's leading values by the covariance of those that it has."""
        covariance = np.array(self.covariance)
        values = values[:, : len(covariance)]
        for rows, seen in patterns(np.isnan(values), complete=True):
            spectrum, axes = np.linalg.eigh(covariance[np.ix_(seen, seen)])
            cells = rows[:, None], np.flatnonzero(seen)
            values[cells] = row_product(values[cells], (axes / np.sqrt(spectrum)) @ axes.T)

    def to_plain(self) -> dict[str, Any]:
        columns = {feature.column.name: feature.column.to_plain() for feature in self.features}
        features = [{**vars(feature), "column": feature.column.name} for feature in self.features]
        return {"columns": columns, "features": features, "covariance": self.covariance}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Features:
        columns = {name: Column.from_plain(column) for name, column in plain["columns"].items()}
        features = (Feature(**{**f, "column": columns[f["column"]]}) for f in plain["features"])
        covariance = plain["covariance"]
        return cls(tuple(features), None if covariance is None else tuple(map(tuple, covariance)))


def patterns(missing: Flags, *, complete: bool) -> Iterator[tuple[Integers, Flags]]:
    """Each set of rows that lack the same columns, with the columns that they have."""
    has_gaps = missing.any(axis=1) if missing.any() else np.zeros(len(missing), np.bool_)
    if complete:
        yield np.flatnonzero(~has_gaps), np.ones(missing.shape[1], np.bool_)
    if has_gaps.any():
        rows = np.flatnonzero(has_gaps)
        _, pattern = np.unique(np.packbits(missing[rows], axis=1), axis=0, return_inverse=True)
        order = np.argsort(pattern.ravel(), kind="stable")
        for group in np.split(rows[order], np.flatnonzero(np.diff(pattern.ravel()[order])) + 1):
            yield group, ~missing[group[0]]
