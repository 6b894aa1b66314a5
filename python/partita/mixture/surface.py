"""A trend as part of a regression: an offset for each row, fitted without that row.

Predictors that the surface does not run over enter less their own smooths (Robinson, 1988), so
their coefficients keep their meaning and their standard errors. A row where the surface is less
certain has that much more noise.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtri

from partita.arrays import Floats
from partita.data.columns import Column
from partita.mixture.tables import Tables, stretched
from partita.parts.counted import Counted, working_log_rates
from partita.parts.measured import Measured
from partita.parts.responses import Levels, Response
from partita.results.posterior import Saved
from partita.trend import Smooth, Trend


@dataclass(frozen=True)
class Surface:
    trend: Trend
    linear: tuple[int, ...]
    """The columns of the design that stay out of the surface, as all the shared ones do."""
    factor: float
    """From the surface's scale to the sampler's."""
    noise: float | None
    """The variance beside which the surface's own counts, if rows may differ in their noise."""

    @classmethod
    def learn(
        cls,
        frame: pl.DataFrame,
        columns: list[Column],
        linear: tuple[int, ...],
        response: Response,
        tables: Tables,
        threads: int | None,
        *,
        is_forced: bool,
        regressors: Floats,
    ) -> Surface | None:
        """None if it is not forced and does not clearly predict better than one regression.

        `regressors` is the design of that regression.
        """
        values = tables.rows[:, -1] - tables.offset
        limits, is_binary, extra_noise = np.column_stack([values, values]), False, None
        if isinstance(response, Levels):
            codes, is_binary = values.astype(np.intp), len(response.levels) == 2
            shares = np.bincount(codes, minlength=len(response.levels)).cumsum()[:-1] / len(codes)
            cuts = np.hstack(
                [-np.inf, 0.0 if is_binary else ndtri(shares.clip(1e-9, 1 - 1e-9)), np.inf]
            )
            limits = np.column_stack([cuts[codes], cuts[codes + 1]])
        elif isinstance(response, Measured):
            # The middle of a cell serves the surface better than its ends.
            ends = tables.response.get("limits", limits)
            limits = np.where(np.isinf(ends).any(axis=1, keepdims=True), ends, limits)
        elif isinstance(response, Counted):
            counts, known = tables.response["limits"][:, 0], response.centre + tables.offset
            values, extra_noise = working_log_rates(counts, known, regressors)
            limits = np.column_stack([values, values])
        design = np.hstack(
            [tables.rows[:, list(linear)], tables.response.get("shared", limits[:, :0])]
        )
        learn = Trend.learn if is_forced else Trend.learn_if_bent
        trend = learn(
            frame,
            columns,
            limits,
            design if design.size else None,
            tables.owners(),
            threads,
            unit_noise=is_binary,
            extra_noise=extra_noise,
        )
        if trend is None or not (is_forced or trend.beats_line):
            return None
        factor, noise = 1.0, None
        if isinstance(response, Levels) and not is_binary:
            factor = max(1 - trend.means[:, 0].var(), 0.02) ** -0.5
        if isinstance(response, Measured):
            squares = float(np.mean((values - trend.means[:, 0]) ** 2))
            noise = max(squares - float(trend.left_out.variance.mean()), 0.1 * squares, 1e-12)
        return cls(trend, linear, factor, noise)

    def stretch(self, smooth: Smooth) -> Floats:
        """Each row's noise, over that of a typical training row."""
        if self.noise is None:
            return np.ones(len(smooth.mean))
        typical = self.noise + float(np.median(self.trend.left_out.variance))
        return np.sqrt((self.noise + smooth.variance) / typical)

    def applied(
        self, tables: dict[str, Floats], smooth: Smooth, ways: int = 1
    ) -> dict[str, Floats]:
        """A response's tables with the surface in them. Each of its rows stands for `ways` rows."""
        tables = {name: table.copy() for name, table in tables.items()}
        own, stretch = tables["rows"].shape[1] - 1, self.stretch(smooth).repeat(ways)
        shifts = np.zeros((len(stretch), own + smooth.shared.shape[1] - len(self.linear)))
        shifts[:, [*self.linear, *range(own, shifts.shape[1])]] = smooth.shared.repeat(ways, axis=0)
        tables["rows"][:, :own] -= shifts[:, :own]
        if "shared" in tables:
            tables["shared"] -= shifts[:, own:]
        offset = self.factor * smooth.mean.repeat(ways) + (
            tables["offset"][:, 0] if "offset" in tables else 0.0
        )
        errors = self.factor * np.sqrt(smooth.variance).repeat(ways)
        tables["offset"] = np.column_stack([offset, errors, np.ones(len(offset))])
        if (missing := tables.get("missing")) is not None:
            rows, columns = missing[:, :2].T.astype(np.intp)
            missing[:, 3:] -= shifts[rows, columns, None]
        return stretched(tables, stretch)

    def to_saved(self) -> Saved:
        plain, arrays = self.trend.to_saved()
        values = {"trend": plain, "linear": self.linear, "factor": self.factor, "noise": self.noise}
        return Saved(
            {"surface": values}, {f"trend/{name}": array for name, array in arrays.items()}
        )

    @classmethod
    def from_saved(cls, saved: Saved) -> Surface | None:
        if (values := saved.values.get("surface")) is None:
            return None
        arrays: dict[str, Any] = {
            name.removeprefix("trend/"): array
            for name, array in saved.arrays.items()
            if name.startswith("trend/")
        }
        return cls(
            Trend.from_saved(values["trend"], arrays),
            tuple(values["linear"]),
            values["factor"],
            values["noise"],
        )
