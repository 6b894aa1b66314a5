"""A forked worker fits, or says at once to use spawn."""

import subprocess
import sys

import pytest

SCRIPT = """
import os, signal, partita, polars as pl
data = {{"x": list(range(20)), "y": [i * i % 7 + i / 9 for i in range(20)]}}
fit = lambda: partita.DPM(response="y", predictors=["x"]).fit(data, draws=20, seed=1, threads=1)
{before}
if not os.fork():
    signal.alarm(60)
    try:
        print("fitted" if fit() else "", flush=True)
    except RuntimeError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default")
@pytest.mark.parametrize(
    ("before", "answer"),
    [("", "fitted"), ("fit()", "spawn"), ("pl.DataFrame(data).group_by('x').len()", "spawn")],
)
def test_a_forked_worker_does_not_hang(before, answer):
    command = [sys.executable, "-W", "ignore", "-c", SCRIPT.format(before=before)]
    assert answer in subprocess.check_output(command, text=True)
