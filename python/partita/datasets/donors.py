"""A simulated look-alike of a blood bank's records. No real donor's data is in it."""

from datetime import date
from types import MappingProxyType

import numpy as np
import polars as pl

from partita.checks import integer

DONOR_COEFFICIENTS = MappingProxyType(
    {"female": 0.45, "rh_negative": -0.06, "bmi": -0.01, "haemoglobin": -0.04}
)
"""The true effect of each shared predictor on the log gap."""

DONOR_GROUPS = MappingProxyType(
    {
        "share": (0.45, 0.35, 0.20),
        "intercept": (5.30, 5.65, 6.10),
        "skewness": (0.25, 0.50, 0.80),
        "noise": (0.06, 0.15, 0.30),
        "age": (50.0, 36.0, 24.0),
        "distance": (4.0, 9.0, 15.0),
        "smoker": (0.10, 0.25, 0.50),
    }
)
"""Per group: its share, its law of log gaps (`noise` is a standard deviation), mean covariates."""

_END = date(2020, 12, 31)
_WINDOW_DAYS = 1615
_MOST_GAPS = 40


def blood_donors(n: int = 3333, seed: int = 0, *, dates: bool = False) -> pl.DataFrame:
    """Simulated donors in three groups, with one row per donation, in time order within `id`.

    Donors enter at random times and are all followed to one last day. Each row has the `gap` in
    days to the next donation, and whether it is `censored`; or, with `dates`, the donation's
    `date` and the `end` of follow-up. `age`, `distance` and `smoker` are baseline covariates that
    differ between the groups. The predictors `female` and `rh_negative` are fixed, and `bmi` and
    `haemoglobin` change in time. `group` and `full_gap`, the gap's length had it not been censored,
    are the truth, for checking a fit.
    """
    n = integer("n", n, least=1)
    rng = np.random.default_rng(seed)
    group = rng.choice(3, n, p=DONOR_GROUPS["share"])
    mine = {name: np.array(values)[group, None] for name, values in DONOR_GROUPS.items()}
    shape = (n, _MOST_GAPS)
    columns = {
        "id": np.arange(1, n + 1)[:, None],
        "age": rng.normal(mine["age"], 5).clip(18, 70).round(1),
        "distance": rng.gamma(mine["distance"] / 0.8, 0.8).round(1),
        "smoker": (rng.random((n, 1)) < mine["smoker"]).astype(np.int64),
        "female": rng.binomial(1, 0.35, (n, 1)),
        "rh_negative": rng.binomial(1, 0.15, (n, 1)),
        "bmi": (rng.normal(24.5, 2.5, (n, 1)) + rng.normal(0, 0.4, shape).cumsum(1)).round(1),
        "haemoglobin": (rng.normal(14.5, 0.7, (n, 1)) + rng.normal(0, 0.6, shape)).round(1),
    }
    shared = sum(effect * columns[name] for name, effect in DONOR_COEFFICIENTS.items())
    skew = mine["skewness"] * np.abs(rng.normal(size=shape))
    full = np.exp(rng.normal(mine["intercept"] + shared + skew, mine["noise"])).round()
    full = full.astype(np.int64)
    days_left = rng.integers(1, _WINDOW_DAYS, (n, 1)) - (full.cumsum(1) - full)
    if dates:
        end = np.datetime64(_END)
        columns |= {"date": end - days_left.astype("timedelta64[D]"), "end": np.array(end)}
    else:
        columns |= {"gap": np.minimum(full, days_left), "censored": full > days_left}
    columns |= {"group": group[:, None], "full_gap": full}
    # A donation on the last day is an event, but opens no gap.
    kept = days_left >= (0 if dates else 1)
    return pl.DataFrame({k: np.broadcast_to(v, shape)[kept] for k, v in columns.items()})
