"""Running one of the R scripts that time a peer."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

_NOT_INSTALLED = 3


def run(
    script: str, write_input: Callable[[Path], object], *arguments: object
) -> np.ndarray | None:
    """The numbers that the script writes, or None if R or the peer is not installed.

    The script gets the path of its input, the path of its output, and then `arguments`.
    """
    if not shutil.which("Rscript"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        given, out = Path(folder, "input"), Path(folder, "output")
        write_input(given)
        command = ["Rscript", Path(__file__).with_name(script), given, out, *map(str, arguments)]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        done = subprocess.run(command, env=one_thread, capture_output=True, text=True)
        if done.returncode == _NOT_INSTALLED:
            return None
        if done.returncode:
            raise RuntimeError(f"{script} failed:\n{done.stderr}")
        return np.loadtxt(out)
