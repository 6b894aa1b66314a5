# One extension module, described in parts that follow the bindings' files.
from partita._core.columns import *  # noqa: F403
from partita._core.control import *  # noqa: F403
from partita._core.curves import *  # noqa: F403
from partita._core.mixture import *  # noqa: F403
from partita._core.summary import *  # noqa: F403
from partita._core.trend import *  # noqa: F403

__version__: str
