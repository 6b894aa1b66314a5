"""Text columns that must not be taken for categories: spoilt numbers, dates and identifiers."""

import re

import polars as pl

from partita.data.cells import MISSING_NUMBER, number_pattern
from partita.data.headers import folded
from partita.data.rows import name_rows
from partita.errors import DataError

FEW_LEVELS = 10
"""Up to this many numbers, written as text, can be the codes of categories."""
MOST_TEXT_LEVELS = 200

_DATE = r"^(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4})($|[T ])"
_WITH_UNIT = r"^[-+(]?[$€£¥<>~]? ?[-+]?\d[\d.,' ]* ?(%|[$€£¥)-]|[^\d\s]{1,4})?$"
_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|rowid|uid|identifier)$|^unnamed: 0$)|[a-z]I[dD]$")
_IF_CATEGORIES = ". If these really are categories, cast the column to Categorical"


def check_text(text: pl.Series, name: str, counts: pl.DataFrame) -> None:
    """Checks that a String column is categories. `counts` has each distinct `value` and its `n`."""
    values, n = counts["value"].str.strip_chars(), counts["n"]
    total = n.sum()
    # Even a Categorical is refused if every row has its own level.
    if_categories = "" if len(values) == total >= FEW_LEVELS else _IF_CATEGORIES
    absent = values.str.to_lowercase().is_in(MISSING_NUMBER)
    numeric = values.str.contains(number_pattern(".")) | values.str.contains(number_pattern(","))
    for kind, fits in (("numbers", numeric), ("dates", values.str.contains(_DATE))):
        good, spoilt = n.filter(fits).sum(), n.filter(~fits & ~absent).sum()
        continuous = (
            fits.sum() > FEW_LEVELS
            or kind == "dates"
            or values.filter(fits).str.contains(r"\d[.,]\d").any()
        )
        if not good or spoilt >= good:
            continue
        if not fits.all() and (continuous or spoilt <= max(1, total / 50)):
            stray = text.is_in(counts["value"].filter(~fits).implode())
            raise stray_text(text, name, stray, kind, if_categories)
        if fits.sum() > FEW_LEVELS:
            raise DataError(
                f"column {name!r} holds {kind} stored as text, such as {values[0]!r}. Convert it, "
                f"with one way of writing {kind} throughout{if_categories}"
            )
    with_unit = values.filter(values.str.contains(_WITH_UNIT) & ~numeric)
    if len(with_unit) > FEW_LEVELS and len(with_unit) + numeric.sum() > 0.9 * len(values):
        raise DataError(
            f"column {name!r} holds numbers with a unit or sign attached, such as "
            f"{with_unit[0]!r}; leave only the number{if_categories}"
        )
    if len(values) >= MOST_TEXT_LEVELS or len(values) > max(20, total / 2):
        raise identifier(text, name, len(values), if_categories)
    _refuse_respellings(name, counts["value"])


def _refuse_respellings(name: str, levels: pl.Series) -> None:
    first_spelling: dict[str, str] = {}
    for level in levels:
        other = first_spelling.setdefault(folded(level).removesuffix("."), level)
        if other != level:
            raise DataError(
                f"column {name!r} has both {other!r} and {level!r}; spell each level one way. "
                "If they really differ, cast the column to Categorical"
            )


def check_whole_numbers(series: pl.Series, name: str) -> None:
    """Checks that an integer column is not a row's identifier, by both its name and its values."""
    if _IDENTIFIER_NAME.search(name) and series.n_unique() == len(series) >= FEW_LEVELS:
        raise identifier(series, name, len(series), ". If it is a measurement, cast it to Float64")


def identifier(series: pl.Series, name: str, distinct: int, way_out: str = "") -> DataError:
    """The error for a column that tells rows apart instead of describing them."""
    if distinct < series.count():
        way_out = f". In PPMx and GapTimes, rows that share one can be a `subject`{way_out}"
    return DataError(
        f"column {name!r} looks like an identifier: it has {distinct:,} distinct values in "
        f"{len(series):,} rows. Leave it out, or use another column{way_out}"
    )


def stray_text(
    text: pl.Series, name: str, stray: pl.Series, kind: str, way_out: str = ""
) -> DataError:
    """The error for a column of `kind` that has other text in the flagged rows."""
    stray = stray.fill_null(False)
    fix = "Correct those cells, or make them empty (null) if they are missing"
    if stray[0] and stray.sum() == 1:
        fix = "If that is a row of units or a second header, delete it; if not, correct the cell"
    return DataError(
        f"column {name!r} holds {kind}, but has text in {name_rows(stray, text)} "
        f"(counting from 0). {fix}{way_out}"
    )
