"""Refuses at once a request that cannot fit in memory."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from partita.errors import ModelError

_ALWAYS_FITS = 32 * 2**20


def require_memory(n_bytes: float, what: str, way_out: str) -> None:
    """Raises `ModelError` unless `n_bytes` more can be held.

    The message reads "{what} needs 8.0 TB of memory, and 12.0 GB is free; {way_out}".
    """
    if n_bytes > _ALWAYS_FITS and n_bytes > (free := free_memory()):
        raise ModelError(
            f"{what} needs {size_text(n_bytes)} of memory, and {size_text(free)} is free; {way_out}"
        )


def size_text(n_bytes: float) -> str:
    """A number of bytes as people write it."""
    for unit in ("kB", "MB", "GB", "TB", "PB"):  # noqa: B007
        n_bytes /= 1000
        if n_bytes < 1000:
            break
    return f"{n_bytes:,.1f} {unit}"


def free_memory() -> int:
    """The bytes that this process can still take, under the machine's and any container's limit."""
    if sys.platform == "win32":
        return _windows_free()
    else:
        physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        return max(0, min([physical, *_linux_room(Path("/"))]))


def _linux_room(root: Path) -> Iterator[int]:
    """The room under each limit that Linux shows. Other systems have none of these files."""
    with suppress(OSError, ValueError):
        yield _field(root / "proc/meminfo", "MemAvailable:") * 1024
    with suppress(OSError, ValueError):  # `ulimit -v`, which batch schedulers set.
        limit = _field(root / "proc/self/limits", "Max address space")
        yield limit - _field(root / "proc/self/status", "VmSize:") * 1024
    with suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers:
                yield from _group_room(root / "sys/fs/cgroup", group, "memory.max", "anon ")
            elif "memory" in controllers.split(","):
                mount = root / "sys/fs/cgroup/memory"
                yield from _group_room(mount, group, "memory.limit_in_bytes", "total_rss ")


def _group_room(mount: Path, group: str, limit_file: str, used_field: str) -> Iterator[int]:
    """The room in a control group and each one above it. Cached files give way, so are free."""
    inner = Path(group.lstrip("/"))
    for folder in (inner, *inner.parents):
        used = 0
        with suppress(OSError, ValueError):
            used = _field(mount / folder / "memory.stat", used_field)
        with suppress(OSError, ValueError):
            yield int((mount / folder / limit_file).read_text()) - used


def _field(path: Path, name: str) -> int:
    for line in path.read_text().splitlines():
        if line.startswith(name):
            return int(line.removeprefix(name).split()[0])
    raise ValueError(f"{path} has no {name}")


if sys.platform == "win32":

    def _windows_free() -> int:
        import ctypes

        class MemoryStatus(ctypes.Structure):
            _fields_ = (
                ("length", ctypes.c_uint32),
                ("load", ctypes.c_uint32),
                ("total_physical", ctypes.c_uint64),
                ("free_physical", ctypes.c_uint64),
                ("unused", ctypes.c_uint64 * 5),
            )

        status = MemoryStatus(length=ctypes.sizeof(MemoryStatus))
        known = ctypes.windll.kernel32.GlobalMemoryStatusEx(ctypes.byref(status))
        return int(status.free_physical) if known else sys.maxsize
