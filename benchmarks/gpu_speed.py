"""Times kernels on a real GPU, as we compile and launch them and as JAX does.

    python benchmarks/gpu_speed.py attention.mlirbc matmul.mlirbc

It needs JAX for CUDA, and PyTorch, whose profiler reads each kernel's time on the GPU. The two take
turns, so that both meet the same clocks. A kernel's operands must be floats, and any values valid.
"""

import hashlib
import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax
import jax.experimental.mosaic.gpu
import torch

import mosaic_opt
from mosaic_opt.layout.gpu.targets import Architecture
from mosaic_opt.runtime.gpu import launch
from mosaic_opt.runtime.gpu.compiled import compile_kernel

ROUNDS = 100
_OUR_NAME = "compiled_by_us"


def jax_function(module: bytes, results: Sequence[jax.ShapeDtypeStruct]) -> Callable[..., list]:
    call = jax.ffi.ffi_call("mosaic_gpu_v2", results)
    flags = "use_custom_barrier", "skip_device_barrier", "uses_xla_collective_metadata"
    options = {"module": module, "kernel_hash": hashlib.sha256(module).digest()}
    return jax.jit(lambda *arrays: call(*arrays, **options, **dict.fromkeys(flags, False)))


def median_microseconds(calls: Sequence[Callable[[], object]]) -> list[float]:
    """Takes calls that each launch one kernel, and returns each kernel's time on the GPU."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(ROUNDS):
            for call in calls:
                jax.block_until_ready(call())
                torch.cuda.synchronize()
    events = [e for e in profile.events() if _OUR_NAME in e.name or "mosaic_gpu" in e.name]
    times = [e.device_time for e in sorted(events, key=lambda event: event.time_range.start)]
    assert len(times) == ROUNDS * len(calls), "the profiler has seen each launch once"
    return [statistics.median(times[n :: len(calls)]) for n in range(len(calls))]


def measure(path: Path) -> str:
    """Returns a row of Markdown."""
    start = time.perf_counter()
    compiled = compile_kernel(mosaic_opt.load(path), Architecture.parse("sm_90a"), _OUR_NAME)
    our_seconds, description = time.perf_counter() - start, compiled.description
    types = [jax.ShapeDtypeStruct(x["shape"], x["type"]) for x in description["buffers"]]
    count = description["input_count"]
    arrays = [jax.random.normal(jax.random.key(n), x.shape, x.dtype) for n, x in enumerate(types)]
    inputs = jax.block_until_ready(arrays[:count])

    theirs, start = jax_function(path.read_bytes(), types[count:]), time.perf_counter()
    expected = jax.block_until_ready(theirs(*inputs))
    their_seconds = time.perf_counter() - start

    ours, tensors = launch.Kernel(description, compiled.ptx), list(map(torch.from_dlpack, arrays))
    ours(*tensors[:count], out=tensors[count:])
    is_same = all(map(torch.equal, tensors[count:], map(torch.from_dlpack, expected)))
    us, them = median_microseconds(
        [lambda: ours(*tensors[:count], out=tensors[count:]), lambda: theirs(*inputs)]
    )
    cells = [path.stem, f"{us:.1f} µs", f"{them:.1f} µs", f"{us / them:.3f}"]
    cells += [f"{our_seconds:.2f} s", f"{their_seconds:.2f} s", "yes" if is_same else "NO"]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    print(f"{torch.cuda.get_device_name()}, JAX {jax.__version__}")
    print("| Kernel | Ours | JAX | Ratio | To PTX | JAX's compilation | Same bits |")
    for name in sys.argv[1:]:
        print(measure(Path(name)), flush=True)
