"""A pytest plugin that lets the kernels of tpu-inference and tokamax load without their servers.

Both are installed without their dependencies. tpu-inference's `__init__.py` is left unrun, since it
would ask a cloud metadata server about the host.
"""

import importlib
import importlib.util
import sys
from unittest import mock

_UNUSED_BY_KERNELS = ("tpu_inference.tpu_info", "tpu_inference.logger")
_PROFILER = ("xprof", "xprof.cli", "xprof.cli.tools")
_IMPORTED_BY_UTILS = (
    "torch",
    "torchax",
    "torchax.ops",
    "torchax.ops.mappings",
    "vllm",
    "tpu_inference.layers.common.utils",
)

# A conftest.py imports these before any hook is called.
sys.modules.update({name: mock.MagicMock() for name in (*_UNUSED_BY_KERNELS, *_PROFILER)})


def pytest_configure() -> None:
    if spec := importlib.util.find_spec("tpu_inference"):
        sys.modules["tpu_inference"] = importlib.util.module_from_spec(spec)
        sys.modules.update({name: mock.MagicMock() for name in _IMPORTED_BY_UTILS})
        importlib.import_module("tpu_inference.utils")
        for name in _IMPORTED_BY_UTILS:  # Other libraries look for torch among the loaded modules.
            del sys.modules[name]
    from absl import flags

    flags.FLAGS.mark_as_parsed()
