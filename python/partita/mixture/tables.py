"""The arrays that the Rust core reads."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partita.arrays import Floats, Integers


@dataclass(frozen=True)
class Tables:
    """Training subjects, with their rows in order, or new cases."""

    response: dict[str, Floats]
    """The response's tables, by the names that its family knows."""
    count: int
    covariates: list[Floats] = field(default_factory=list)
    """One table for each term of the similarity."""
    starts: NDArray[np.uint32] | None = None
    """Each training subject's first row, then the number of rows."""
    completions: int = 1
    """The rows of each new case, which are ways to fill its missing predictors."""
    known: NDArray[np.int64] | None = None
    """Each new case's training subject, or -1."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(aligned(state))

    @property
    def rows(self) -> Floats:
        """A regression's design, then its response."""
        return self.response["rows"]

    @property
    def offset(self) -> Floats:
        """The known part of each row's location."""
        return (
            self.response["offset"][:, 0] if "offset" in self.response else np.zeros(len(self.rows))
        )

    def owners(self) -> Integers | None:
        """Each row's subject, if subjects have rows of their own."""
        return None if self.starts is None else np.arange(self.count).repeat(np.diff(self.starts))

    def take(self, subjects: Integers) -> Tables:
        """Some training subjects, in order. Their missing predictors stay as they were filled."""
        rows, starts = subjects, None
        if (owners := self.owners()) is not None:
            rows = np.flatnonzero(np.isin(owners, subjects))
            starts = np.searchsorted(owners[rows], [*subjects, self.count]).astype(np.uint32)
        response = {
            name: table[rows if len(table) == len(self.rows) else subjects]
            for name, table in self.response.items()
            if name != "missing"
        }
        return Tables(
            response, len(subjects), [table[subjects] for table in self.covariates], starts
        )


def stretched(response: dict[str, Floats], factors: Floats) -> dict[str, Floats]:
    """A regression's tables, with each row's noise that many times as wide."""
    divided = response.keys() & {"rows", "limits", "shared", "effects"}
    tables = response | {name: response[name] / factors[:, None] for name in divided}
    offset, error, stretch = response.get("offset", np.tile([0.0, 0.0, 1.0], (len(factors), 1))).T
    tables["offset"] = np.column_stack([offset / factors, error, stretch * factors])
    if (missing := response.get("missing")) is not None:
        rows = missing[:, 0].astype(np.intp)
        tables["missing"] = np.hstack([missing[:, :2], missing[:, 2:] / factors[rows, None]])
    return tables


def aligned(value: Any) -> Any:
    """Some executors unpickle arrays at odd addresses, from which the core cannot read."""
    if isinstance(value, dict):
        return {name: aligned(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(aligned, value))
    return np.require(value, requirements=["C", "A"]) if isinstance(value, np.ndarray) else value
