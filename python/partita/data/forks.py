"""A forked process inherits Polars' thread pool without its threads, and would wait for ever."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_THREADS = Path("/proc/self/task")


@dataclass
class _Pool:
    is_started: bool = False
    is_dead: bool = False


_pool = _Pool()


def refuse_broken_fork() -> None:
    """Call before using Polars. Raises `RuntimeError` where that would hang."""
    if _pool.is_dead:
        raise RuntimeError(
            "this process was forked after its parent had used Polars, which cannot run in such a "
            "process. Start workers with spawn: use multiprocessing.get_context('spawn'), as in "
            "ProcessPoolExecutor(mp_context=multiprocessing.get_context('spawn'))"
        )
    _pool.is_started = True


def _before_fork() -> None:
    """Linux names its threads, and so also shows any use of Polars outside partita."""
    for name in () if _pool.is_started else _THREADS.glob("*/comm"):
        with suppress(OSError):
            _pool.is_started |= bool(re.match(rb"polars-\d", name.read_bytes()))


def _in_child() -> None:
    _pool.is_dead = _pool.is_started


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
