"""Settings for the whole suite."""

import signal

from hypothesis import settings

# A suite started in the background inherits an ignored Ctrl-C, on which its tests would hang.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("seeded")
