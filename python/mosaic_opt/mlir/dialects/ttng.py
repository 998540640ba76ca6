"""A class for each op of Triton's `ttng` dialect."""

from ._ttng_ops_gen import *  # noqa: F403
from ._ttng_ops_gen import _Dialect  # noqa: F401  # `Context.dialects` looks for it.
