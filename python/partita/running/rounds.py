"""The one runner of chains, on threads or on an executor."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, wait

from partita import _core
from partita.running.workers import Workers

type Advance[State, Draws] = Callable[
    [Sequence[State], int, int, int | None, _core.Control], list[tuple[State, Draws]]
]
"""Takes chains from one iteration to another, on some threads. It must pickle."""

_ROUND_SECONDS = 0.4
_POLL_SECONDS = 0.05


def rounds[State, Draws](
    advance: Advance[State, Draws],
    states: Sequence[State],
    start: int,
    stop: int,
    workers: Workers,
    quantum: int = 1,
) -> Iterator[tuple[list[State], list[Draws]]]:
    """Advances all chains together, and yields their states and new draws after each round.

    Ctrl-C loses only the round that it cuts short. The rounds' lengths follow the clock; the
    draws do not. Every round but the last ends on a multiple of `quantum` iterations.
    """
    done, length = start, 32
    with workers.bar(stop - start) as report:
        while done < stop:
            target = min(stop, -(-(done + length) // quantum) * quantum)
            began = time.perf_counter()
            if workers.executor is None:
                results = advance(states, done, target, workers.threads, _core.Control())
            else:
                results = _spread(workers.executor, advance, states, done, target)
            speed = (target - done) / (time.perf_counter() - began + 1e-9)
            done, length = target, max(1, int(min(64 * length, speed * _ROUND_SECONDS)))
            states = [state for state, _ in results]
            yield states, [draws for _, draws in results]
            if report is not None:
                report(done - start)


def _spread[State, Draws](
    executor: Executor,
    advance: Advance[State, Draws],
    states: Sequence[State],
    start: int,
    stop: int,
) -> list[tuple[State, Draws]]:
    control = _core.Control()
    futures = []
    try:
        for state in states:
            futures.append(executor.submit(advance, [state], start, stop, 1, control))
        # Polars' SIGINT handler restarts system calls, so a wait with no timeout would sleep on.
        while wait(futures, _POLL_SECONDS).not_done:
            pass
        return [future.result()[0] for future in futures]
    finally:
        control.stop()  # Worker threads see no signals. Other processes finish their round.
        for future in futures:
            future.cancel()
