"""The distributed examples, for us and for Pallas's TPU interpret mode with race detection.

pallas_devices.py export NAME DEVICES [SKIP]          prints the program
pallas_devices.py on_wait|eager NAME DEVICES [SKIP]   runs it, with copies that land at that time
"""

import os
import sys
from pathlib import Path

action, name, count, *skip = sys.argv[1:]
# JAX reads these when it is imported.
os.environ["XLA_FLAGS"] = f"--xla_force_host_platform_device_count={count}"
os.environ["JAX_PLATFORMS"] = "cpu"
sys.path.insert(0, str(Path(__file__).parents[2] / "examples" / "distributed"))

import jax  # noqa: E402
import kernels  # noqa: E402
import numpy as np  # noqa: E402
from jax.experimental.pallas import tpu as pltpu  # noqa: E402

make_kernel, options = getattr(kernels, name), {"skip": skip[0] if skip else None}
if action == "export":
    print(kernels.program(make_kernel, int(count), **options))
    sys.exit()
mesh = jax.make_mesh((int(count),), ("x",))
interpret = pltpu.InterpretParams(detect_races=True, dma_execution_mode=action)
function, shape = kernels.on_devices(make_kernel, mesh, interpret=interpret, **options)
x = jax.device_put(np.ones(shape.shape, np.float32), shape.sharding)
try:
    jax.jit(function)(x).block_until_ready()
except Exception as error:
    print(" ".join(str(error).split())[-300:], file=sys.stderr, flush=True)
    os._exit(3)  # The other devices' threads may wait for ever.
