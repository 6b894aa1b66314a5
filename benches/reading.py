"""Reading a CSV of a million rows, beside Polars' own reader: `python benches/reading.py`.

Each figure is the least CPU time of five reads, taken in turn, of a file that is in the cache.
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import partita
import polars as pl
from measure import HEADER, RULE, Row, Timing, line
from partita.data.table import read_table

ROWS = 1_000_000


def csv_files() -> Iterator[Row]:
    """All the columns of files as Polars, R and Windows programs write them."""
    rng = np.random.default_rng(0)
    numbers = partita.datasets.three_regressions(ROWS)
    mixed = numbers.with_columns(
        pl.when(pl.Series(rng.random(ROWS) > 0.05)).then("x2"),
        site=rng.choice(["north", "south", "Zürich, old town"], ROWS),
    )
    short = pl.DataFrame({f"x{j}": rng.normal(50, 10, ROWS).round(j) for j in range(1, 4)})
    dated = numbers.with_columns(day=pl.Series(rng.integers(9000, 20_000, ROWS)).cast(pl.Date))
    cases = [
        ("numbers", numbers, {}, {}),
        ("short numbers, CRLF", short, {"line_terminator": "\r\n"}, {}),
        ("quoted text and NA", mixed, {"null_value": "NA"}, {"null_values": "NA"}),
        ("dates", dated, {}, {"try_parse_dates": True}),
        ("decimal commas", numbers, *[{"separator": ";", "decimal_comma": True}] * 2),
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, table, writing, reading in cases:
            table.write_csv(path, **writing)
            readers = (
                partial(read_table, path, table.columns),
                partial(pl.read_csv, path, **reading),
            )
            assert readers[0]().equals(readers[1]())
            ours, theirs = np.min([list(map(_seconds, readers)) for _ in range(5)], axis=0)
            against = "polars.read_csv", Timing(theirs)
            yield Row(
                f"CSV: {name}", ROWS, Timing(ours), *against, ours / theirs, "× the time", most=2
            )


def _seconds(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


if __name__ == "__main__":
    for cells in (HEADER, RULE, *(row.cells() for row in csv_files())):
        print(line(cells))
