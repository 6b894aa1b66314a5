"""A saved file whose parts are whole but do not agree is refused, or gives finite results."""

import io
import json
import zipfile
from contextlib import suppress

import numpy as np
import partita
import polars as pl
import pytest
from partita import DataError, ModelError
from results.fits import CASES, fitted
from results.test_saving import rewrite

pytestmark = pytest.mark.filterwarnings("ignore::partita.ConvergenceWarning")


def _with_first(array, value):
    array = array.copy()
    array.flat[:1] = value
    return array


ARRAY_CHANGES = {
    "shorter": lambda array: array[..., :-1] if array.ndim else array[None],
    "flat": lambda array: array.reshape(1, 1, 1, -1),
    "zero": np.zeros_like,
    "out of range": lambda array: _with_first(
        array, np.iinfo(array.dtype).max if array.dtype.kind in "iu" else np.nan
    ),
}
TABLE_CHANGES = {
    "fewer rows": lambda table: table.head(-3),
    "fewer columns": lambda table: table[:, 1:],
    "nulls": lambda table: table.clear(table.height),
}
VALUES = [None, -1, 0, 10**12, float("nan"), "text", []]


def changed_array(change):
    def apply(content):
        np.save(file := io.BytesIO(), change(np.load(io.BytesIO(content))))
        return file.getvalue()

    return apply


def changed_table(change):
    def apply(content):
        change(pl.read_parquet(content)).write_parquet(file := io.BytesIO())
        return file.getvalue()

    return apply


def places(value, path=()):
    """The path to each entry of a JSON value, with one item standing for each list."""
    yield path
    keys = value if isinstance(value, dict) else [0] if value and isinstance(value, list) else []
    for key in keys:
        yield from places(value[key], (*path, key))


def changed_header(place, value):
    def apply(content):
        inner = header = json.loads(content)
        for key in place[:-1]:
            inner = inner[key]
        inner[place[-1]] = value
        return json.dumps(header)

    return apply


def changes(header):
    """Each as a description, a member's name and a function of its content."""
    for at, name in enumerate(header["arrays"]):
        for how, change in ARRAY_CHANGES.items():
            yield f"{name}: {how}", f"{at}.npy", changed_array(change)
    for how, change in TABLE_CHANGES.items():
        yield how, "data.parquet", changed_table(change)
    for place in list(places(header))[1:]:
        for value in VALUES:
            yield f"{place} = {value}", "partita.json", changed_header(place, value)


def use(path, new):
    """Raises anything but the package's own errors."""
    with suppress(DataError, ModelError):
        fit = partita.load(path)
        assert np.isfinite(fit.predict(new)["lower"].cast(pl.Float64).to_numpy()).all()
        assert str(fit.summary())
        fit.extend(2, threads=1)


def header_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("partita.json"))


@pytest.mark.parametrize("members", [(".npy", ".parquet"), (".json",)], ids=" ".join)
@pytest.mark.parametrize("name", ["ppmx", "compactness", "ordinal", "gap_times", "curve_rjmcmc"])
def test_a_sample_of_changes(name, members, tmp_path):
    fitted(name).save(path := tmp_path / "fit")
    whole, every = path.read_bytes(), list(changes(header_of(path)))
    every = [change for change in every if change[1].endswith(members)]
    for at in np.random.default_rng(0).permutation(len(every))[:20]:
        description, member, change = every[at]
        print(description)
        path.write_bytes(whole)
        rewrite(path, member, change)
        use(path, CASES[name].new)
