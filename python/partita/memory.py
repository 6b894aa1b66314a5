"""Refuses at once a request that cannot fit in memory."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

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


def require_result(rows: int, columns: int) -> None:
    """Refuses a table of predictions that, with its working copies, cannot be held."""
    what = f"a result of {rows:,} rows by {columns:,} columns"
    require_memory(32 * rows * columns, what, "ask for fewer rows at a time")


def size_text(n_bytes: float) -> str:
    """A number of bytes as people write it."""
    for unit in ("kB", "MB", "GB", "TB", "PB"):  # noqa: B007
        n_bytes /= 1000
        if n_bytes < 1000:
            break
    return f"{n_bytes:,.1f} {unit}"


def free_memory() -> int:
    """The bytes that this process can still take, under the machine's and any container's limit."""
    return max(0, min([psutil.virtual_memory().available, *_linux_room(Path("/"))]))


def _linux_room(root: Path) -> Iterator[int]:
    """The room under each limit that Linux sets on a process. Other systems lack these files."""
    # `ulimit -v` and `ulimit -d`, which batch schedulers set.
    for limit, used in (("Max address space", "VmSize:"), ("Max data size", "VmData:")):
        with suppress(OSError, ValueError):
            taken = _field(root / "proc/self/status", used) * 1024
            yield _field(root / "proc/self/limits", limit) - taken
    with suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers:
                yield from _group_room(root / "sys/fs/cgroup", group, "memory.max", "anon", "shmem")
            elif "memory" in controllers.split(","):
                mount, fields = root / "sys/fs/cgroup/memory", ("total_rss", "total_shmem")
                yield from _group_room(mount, group, "memory.limit_in_bytes", *fields)


def _group_room(mount: Path, group: str, limit_file: str, *used_fields: str) -> Iterator[int]:
    """The room in a control group and each one above it.

    Cached files give way, so are free. Shared memory is listed among them, but does not give way.
    """
    inner = Path(group.lstrip("/"))
    for folder in (inner, *inner.parents):
        used = 0
        for field in used_fields:
            with suppress(OSError, ValueError):
                used += _field(mount / folder / "memory.stat", f"{field} ")
        with suppress(OSError, ValueError):
            yield int((mount / folder / limit_file).read_text()) - used


def _field(path: Path, name: str) -> int:
    for line in path.read_text().splitlines():
        if line.startswith(name):
            return int(line.removeprefix(name).split()[0])
    raise ValueError(f"{path} has no {name}")
