"""Time to a converged answer: two default fits of each table, and how far they agree.

CSV files given as arguments, with the response in a column `y`, are added to the tables.
"""

import sys
import time
from pathlib import Path

import partita
import polars as pl
from real_data import DEVELOPMENT, HELD_OUT

TABLES = {"grunfeld": DEVELOPMENT["grunfeld"], "anes96": HELD_OUT["anes96"]}


def measured(table: pl.DataFrame) -> list[str]:
    model, new = (
        partita.PPMx(response="y", covariates=table.drop("y").columns),
        table[:: max(len(table) // 100, 1)],
    )
    start = time.process_time()
    fits = [model.fit(table, seed=seed, progress=False) for seed in (1, 2)]
    seconds = (time.process_time() - start) / 2
    first, second = (fit.predict(new) for fit in fits)
    shift = 2 * (first["mean"] - second["mean"]).abs() / (first["mean_upper"] - first["mean_lower"])
    diagnostics = pl.concat(fit.diagnostics() for fit in fits)
    thins = ", ".join(str(fit.posterior.schedule.thin) for fit in fits)
    return [
        f"{len(table):,}",
        f"{seconds:.1f}",
        thins,
        f"{diagnostics['r_hat'].max():.2f}",
        f"{diagnostics['ess'].min():.0f}",
        f"{shift.max():.2f}",
    ]


def main() -> None:
    files = {
        Path(path).stem: lambda path=path: pl.read_csv(path, infer_schema_length=None)
        for path in sys.argv[1:]
    }
    print(
        "| Table | Rows | CPU seconds | Thin | Largest R-hat | Least ESS | Shift, in half-bands |"
    )
    print("|---" * 7 + "|")
    for name, load in (TABLES | files).items():
        print("| " + " | ".join([name, *measured(load())]) + " |", flush=True)


if __name__ == "__main__":
    main()
