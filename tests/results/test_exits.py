"""The interpreter ends cleanly, whatever is still running."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")

START = """
import os, signal, sys, threading, time, partita
signal.alarm(120)
data = partita.datasets.three_regressions(100)
model = partita.PPMx(response="y", covariates=["x1", "x2"])
endless = dict(thin=10**5, burn_in=10, chains=2, seed=1, threads=1)
model.fit(data, draws=10, burn_in=0, threads=1)
"""
DAEMON = """
class SlowToClose:
    def __del__(self, sleep=time.sleep):
        sleep(0.3)

sys.modules["slow"] = SlowToClose()
threading.Thread(target=model.fit, args=(data,), kwargs=endless, daemon=True).start()
time.sleep(0.5)
print("ended")
"""
CTRL_C = """
from concurrent.futures import ThreadPoolExecutor
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    with ThreadPoolExecutor(2) as pool:
        model.fit(data, **endless, executor=pool)
except KeyboardInterrupt:
    print("ended")
"""


@pytest.mark.parametrize("script", [DAEMON, CTRL_C], ids=["daemon thread", "Ctrl-C with executor"])
def test_an_endless_fit_does_not_hold_up_or_crash_the_exit(script):
    command = [sys.executable, "-W", "ignore", "-c", START + script]
    assert subprocess.check_output(command, text=True) == "ended\n"
