"""The public calls other than sampling."""

import compileall
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import partita
import polars as pl
import workloads
from measure import Row, Timing, faster, isolated, timed
from partita.data.table import read_table


def results() -> Iterator[Row]:
    """What one asks of a default fit, on one thread."""
    for n in (200, 2_000, 20_000):
        yield from isolated(_results, n)


def _results(n: int) -> list[Row]:
    data, grid = workloads.regressions(n)(), np.linspace(-30, 20, 200)
    new = partita.datasets.three_regressions(n, seed=1)
    fit, fitting = timed(lambda: workloads.DEFAULT.fit(data, seed=1, threads=1, progress=False))
    fitting = fitting.per_iteration(1, fit.traces()["k"])
    predicting = timed(lambda: fit.predict(new))[1]
    rows = [
        faster("predict, n rows with bands", n, predicting, "The default fit", fitting, least=1)
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "fit.partita")
        calls = {
            "density, 100 rows × 200 points": lambda: fit.density(new.head(100), grid),
            "partition": fit.partition,
            "coclustering": fit.coclustering,
            "loo": fit.loo,
            "save": lambda: fit.save(path),
            "load": lambda: partita.load(path),
        }
        if n > 2_000:
            del calls["coclustering"]
        return rows + [Row(name, n, timed(call)[1]) for name, call in calls.items()]


def tables() -> Iterator[Row]:
    """Reading five columns from a file, beside Polars' own reader."""
    n = 1_000_000
    with tempfile.TemporaryDirectory() as folder:
        data = partita.datasets.three_regressions(n)
        for kind in ("parquet",):
            path = Path(folder, f"table.{kind}")
            getattr(data, f"write_{kind}")(path)
            ours = isolated(_read, read_table, path)
            theirs = isolated(_read, getattr(pl, f"read_{kind}"), path)
            ratio = ours.seconds / theirs.seconds
            yield Row(
                f"Reading {kind}", n, ours, f"polars.read_{kind}", theirs, ratio, "× the time"
            )


def _read(reader, path: Path) -> Timing:
    return timed(lambda: reader(path, columns=["y", *workloads.X]))[1]


def imports() -> Iterator[Row]:
    """The median wall-clock time in fresh interpreters, with bytecode compiled as pip does."""

    def seconds(modules: str) -> float:
        code = f"from time import perf_counter as t; a = t(); import {modules}; print(t() - a)"
        return float(subprocess.check_output([sys.executable, "-c", code]))

    compileall.compile_dir(Path(partita.__file__).parent, quiet=1)
    pairs = [(seconds("partita"), seconds("numpy, polars")) for _ in range(15)]
    ours, theirs = (Timing(statistics.median(times)) for times in zip(*pairs, strict=True))
    ratio = ours.seconds / theirs.seconds
    yield Row(
        "import partita", None, ours, "NumPy and Polars", theirs, ratio, "× the time", most=1.3
    )
