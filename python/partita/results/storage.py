"""The saved file: a ZIP archive of one JSON header, one Parquet table and NumPy arrays."""

import dataclasses
import io
import json
import os
import secrets
import shutil
import tokenize
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from partita._core import __version__
from partita.checks import integer
from partita.data.forks import refuse_broken_fork
from partita.errors import DataError, ModelError
from partita.memory import require_memory
from partita.parts.spec import from_plain, to_plain
from partita.results.posterior import Posterior, Saved
from partita.running.schedule import Schedule

FORMAT = 2
"""Goes up whenever older releases could misread a file. Every earlier format stays readable."""

_HEADER, _DATA, _SEAL = "partita.json", "data.parquet", "seal.txt"
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, pl.exceptions.PolarsError),
    *(LookupError, TypeError, ValueError, AttributeError, MemoryError, ArithmeticError),
    *(SyntaxError, tokenize.TokenError, pl.exceptions.PanicException),  # NumPy parses its header.
)


def write(posterior: Posterior, path: str | os.PathLike[str]) -> None:
    """Writes beside `path` and then renames, so that a failure leaves any old file whole."""
    target = Path(path).expanduser().resolve()
    draft = target.parent / f".partita-{secrets.token_hex(8)}.tmp"
    try:
        with draft.open("xb") as file:
            if target.is_file():
                shutil.copymode(target, draft)
            _write_archive(posterior, file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        if draft.exists():
            draft.unlink()


def _write_archive(posterior: Posterior, file: IO[bytes]) -> None:
    saved = posterior.to_saved()
    header = {
        "format": FORMAT,
        "version": __version__,
        "kind": posterior.kind,
        "model": to_plain(posterior.model),
        "schedule": dataclasses.asdict(posterior.schedule),
        "table": _outline(posterior.data),
        "values": saved.values,
        "arrays": list(saved.arrays),
    }
    table = io.BytesIO()
    posterior.data.write_parquet(table)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header))
        archive.writestr(zipfile.ZipInfo(_DATA), table.getbuffer())
        for place, array in enumerate(saved.arrays.values()):
            with archive.open(f"{place}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
        archive.writestr(zipfile.ZipInfo(_SEAL), _seal(archive))


def _outline(table: pl.DataFrame) -> dict[str, Any]:
    return {"rows": table.height, "columns": table.columns}


def _seal(archive: zipfile.ZipFile) -> bytes:
    """One checksum over the members' own. Each can be whole, and yet not belong with the others."""
    sums = sorted(
        (each.filename, each.CRC) for each in archive.infolist() if each.filename != _SEAL
    )
    return b"%08x" % zlib.crc32(json.dumps(sums).encode())


def read(path: str | os.PathLike[str], kinds: Mapping[str, type[Posterior]]) -> Posterior:
    """The posterior in a saved file, or a `DataError` that says what is wrong with the file."""
    refuse_broken_fork()
    name = repr(os.fspath(path))
    with Path(path).expanduser().open("rb") as file:
        # The header's name stands in the first bytes, so it survives the loss of the file's end.
        start = file.read(512)
        try:
            archive = zipfile.ZipFile(file)
            header = json.loads(archive.read(_HEADER))
            newer = header["format"] > FORMAT
            size = sum(member.file_size for member in archive.infolist())
        except _DAMAGE as error:
            if start.startswith(b"PK") and _HEADER.encode() in start:
                raise _damaged(name, error) from error
            raise DataError(
                f"{name} is {'not a saved partita fit' if start else 'empty'}"
            ) from None
        if newer:
            raise DataError(
                f"{name} was saved by a newer partita ({header.get('version')}, format "
                f"{header['format']}); this is {__version__}, which reads formats up to {FORMAT}. "
                "Upgrade partita to open it"
            )
        require_memory(size, f"loading {name}", "open it on a larger machine")
        try:
            return _read_archive(archive, header, kinds[header["kind"]])
        except _DAMAGE as error:
            raise _damaged(name, error) from error


def _read_archive(
    archive: zipfile.ZipFile, header: dict[str, Any], kind: type[Posterior]
) -> Posterior:
    if integer("format", header["format"], least=1) > 1 and archive.read(_SEAL) != _seal(archive):
        raise ModelError("its parts were changed after it was saved")
    arrays = {}
    for place, name in enumerate(header["arrays"]):
        with archive.open(f"{place}.npy") as member:
            arrays[name] = np.lib.format.read_array(member, allow_pickle=False)
            if member.read(1):  # The checksum is tested on reaching the end.
                raise ModelError(f"array {name!r} is longer than it says")
    table = pl.read_parquet(archive.read(_DATA))
    if "table" in header and header["table"] != _outline(table):
        raise ModelError("its table is not the one that was fitted")
    return kind.from_saved(
        from_plain(header["model"]),
        table,
        Schedule.checked(**header["schedule"]),
        kind.migrated(Saved(header["values"], arrays), header["format"]),
    )


def _damaged(name: str, error: BaseException) -> DataError:
    return DataError(f"{name} is truncated or damaged ({type(error).__name__}: {error!s:.200})")
