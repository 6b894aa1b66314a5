"""Saving, loading, pickling and resuming."""

import io
import json
import pickle
import zipfile

import numpy as np
import partita
import pytest
from partita import DataError
from partita.results import storage
from results.fits import CASES, assert_same_fit, every_case, fitted, unsettled


@pytest.fixture
def path(tmp_path):
    fitted("ppmx").save(tmp_path / "fit.partita")
    return tmp_path / "fit.partita"


def rewrite(path, member, change, *, sealed=True):
    """Unless told otherwise it renews the seal, so that the checks behind that are reached."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    seal = members.pop("seal.txt")
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, change(content) if name == member else content)
        archive.writestr("seal.txt", storage._seal(archive) if sealed else seal)


def rewrite_header(path, **entries):
    rewrite(path, "partita.json", lambda text: json.dumps(json.loads(text) | entries))


@every_case
def test_a_loaded_or_unpickled_fit_is_the_same(name, tmp_path):
    fit = fitted(name)
    fit.save(tmp_path / "fit")
    for copy in (partita.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit))):
        assert_same_fit(copy, fit, CASES[name].new)
        assert copy.model == fit.model == pickle.loads(pickle.dumps(fit.model))
        assert copy.summary() == fit.summary()


@every_case
def test_100_draws_and_100_more_equal_200_across_a_save(name, tmp_path):
    case = CASES[name]
    first = case.fit(draws=100, thin=2)
    first.save(tmp_path / "fit")
    with unsettled():
        longer = partita.load(tmp_path / "fit").extend(100), first.extend(37).extend(63, threads=2)
    for fit in longer:
        assert_same_fit(fit, case.fit(draws=200, thin=2), case.new)
    assert first.labels.shape[1] == 100


def test_the_file_holds_only_the_columns_that_the_model_uses(path):
    assert set(partita.load(path).posterior.data.columns) == {"y", "x1", "x2", "site"}


def test_a_failed_save_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    before = path.read_bytes()

    def full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "save", full)
    with pytest.raises(OSError, match=r"No space left.*fit\.partita"):
        fitted("dpm").save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_saving_again_keeps_a_private_file_private(path):
    path.chmod(0o600)
    mode = path.stat().st_mode
    fitted("dpm").save(path)
    assert path.stat().st_mode == mode
    assert partita.load(path).model == CASES["dpm"].model


def test_missing_places_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        fitted("dpm").save(tmp_path / "nowhere" / "fit")
    with pytest.raises(FileNotFoundError, match="nothing"):
        partita.load(tmp_path / "nothing")


@pytest.mark.parametrize("share", [0.01, 0.5, 0.999])
def test_a_truncated_file(path, share):
    whole = path.read_bytes()
    path.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(DataError, match="truncated or damaged"):
        partita.load(path)


def test_a_changed_byte_is_an_error_or_changes_nothing(path):
    whole, refused = path.read_bytes(), 0
    for place in np.random.default_rng(0).integers(len(whole), size=150):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            assert_same_fit(partita.load(path), fitted("ppmx"), CASES["ppmx"].new)
        except DataError:
            refused += 1
    assert refused > 100


def test_a_file_that_was_edited_is_refused_and_one_that_was_only_repacked_is_not(path):
    rewrite(path, "0.npy", lambda content: content, sealed=False)
    assert partita.load(path).model == CASES["ppmx"].model
    rewrite(path, "0.npy", lambda content: content[:-1] + bytes([content[-1] ^ 1]), sealed=False)
    with pytest.raises(DataError, match="changed after it was saved"):
        partita.load(path)


def test_foreign_files(path):
    arrays = io.BytesIO()
    np.savez(arrays, a=np.arange(3))
    for content in (b"y,x\n1,2\n", arrays.getvalue(), pickle.dumps(fitted("dpm"))):
        path.write_bytes(content)
        with pytest.raises(DataError, match="not a saved partita fit"):
            partita.load(path)
    path.write_bytes(b"")
    with pytest.raises(DataError, match="empty"):
        partita.load(path)


def test_a_newer_file(path):
    rewrite_header(path, format=storage.FORMAT + 1, version="9.0.0")
    with pytest.raises(DataError, match=r"newer partita \(9\.0\.0.*Upgrade"):
        partita.load(path)


@pytest.mark.parametrize(
    "entries", [{"kind": "other"}, {"model": {"class": "Path"}}, {"values": {}}, {"arrays": []}]
)
def test_a_header_that_asks_for_the_unknown(path, entries):
    rewrite_header(path, **entries)
    with pytest.raises(DataError, match="damaged"):
        partita.load(path)


def test_a_pickled_array_is_refused(path):
    objects = io.BytesIO()
    np.save(objects, np.array([{}], object))
    rewrite(path, "0.npy", lambda _: objects.getvalue())
    with pytest.raises(DataError, match="allow_pickle"):
        partita.load(path)
