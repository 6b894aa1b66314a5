"""Where chains run, and whether their progress shows."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass

from partita.checks import integer
from partita.errors import ModelError


@dataclass(frozen=True)
class Workers:
    """Where the work runs and whether it shows. None of this changes the draws."""

    threads: int | None = None
    progress: bool | None = None
    executor: Executor | None = None

    def __post_init__(self) -> None:
        if self.threads is not None:
            integer("threads", self.threads, least=1, most=1024)
        if self.executor is not None and not isinstance(self.executor, Executor):
            raise ModelError(
                "executor must be a concurrent.futures.Executor (for Dask, "
                f"client.get_executor()), not {self.executor!r}"
            )

    @contextmanager
    def bar(self, total: int) -> Iterator[Callable[[int], object] | None]:
        """A function to call with the number of steps done, or None if no bar is shown."""
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        if not (watched if self.progress is None else self.progress):
            yield None
            return
        from tqdm import tqdm

        with tqdm(total=total, desc="sampling", leave=False) as bar:
            yield lambda done: bar.update(min(done, total) - bar.n)
