"""The ops of MLIR's `gpu` dialect. MLIR's own module would link all of that dialect's passes."""

from ._gpu_enum_gen import *  # noqa: F403
from ._gpu_ops_gen import *  # noqa: F403
from ._gpu_ops_gen import _Dialect  # noqa: F401  # `Context.dialects` looks for it.
