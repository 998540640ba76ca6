"""Has Triton compile TTGIR files, and times them on a GPU. It needs PyTorch, and nothing of ours.

triton_times.py FOLDER > FOLDER/times.tsv

Each `NAME.json` has a `grid` and `args`: numbers, or the `shape` of a random array, whose integers
are `below` a bound. The files `NAME.*.ttgir` take turns. A row gives a file, its median
microseconds cold and warm, and how far its results are from those of the first file, relative to
the largest.

*Cold* is the whole grid after the L2 cache was flushed. *Warm* is at most 528 programs along x,
four for each of an H100's processors, launched back to back. `"cold": false` leaves the first out.
"""

import json
import multiprocessing
import statistics
import sys
from pathlib import Path

import triton
from triton.backends.compiler import GPUTarget

WARM_PROGRAMS, WARM_LAUNCHES, ROUNDS = 528, 20, 31
TYPES = {"i8": "int8", "i32": "int32", "i64": "int64", "f16": "float16", "bf16": "bfloat16"}


def build(file):
    return triton.compile(str(file), target=GPUTarget("cuda", 90, 32))


def fill_cache(file):
    build(file)


def make_argument(spec, type):
    if not isinstance(spec, dict):
        return spec
    dtype = getattr(torch, TYPES.get(type.lstrip("*"), "float32"))
    if "below" in spec:
        return torch.randint(spec["below"], spec["shape"], device="cuda").to(dtype)
    return torch.randn(spec["shape"], device="cuda").to(dtype)


def median_times(steps, prepare):
    times = [[] for _ in steps]
    for _ in range(ROUNDS):
        for step, own in zip(steps, times, strict=True):
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            prepare(step)
            start.record()
            step()
            end.record()
            end.synchronize()
            own.append(1e3 * start.elapsed_time(end))
    return [statistics.median(own) for own in times]


def results_of(launch, arguments):
    copies = [x.clone() if torch.is_tensor(x) else x for x in arguments]
    launch(*copies)
    return [x.float() for x in copies if torch.is_tensor(x)]


def measure(spec, files, flush):
    kernels, grid = list(map(build, files)), (*spec["grid"], 1, 1)[:3]
    arguments = list(map(make_argument, spec["args"], kernels[0].src.signature.values()))
    first, distances, graphs = results_of(kernels[0][grid], arguments), [], []
    for kernel in kernels:
        pairs = zip(first, results_of(kernel[grid], arguments), strict=True)
        apart = [(a - b).abs().max() / a.abs().max().clamp(1e-30) for a, b in pairs]
        distances.append(float(torch.stack(apart).max()))
        graphs.append(graph := torch.cuda.CUDAGraph())
        with torch.cuda.stream(torch.cuda.Stream()):
            graph.capture_begin()
            for _ in range(WARM_LAUNCHES):
                kernel[(min(grid[0], WARM_PROGRAMS), *grid[1:])](*arguments)
            graph.capture_end()
    warm = median_times([graph.replay for graph in graphs], lambda step: step())
    cold = [float("nan")] * len(files)
    if spec.get("cold", True):
        launches = [lambda own=kernel[grid]: own(*arguments) for kernel in kernels]
        cold = median_times(launches, lambda step: flush.sum())
    for file, *row, distance in zip(files, cold, warm, distances, strict=True):
        print(
            file.name, f"{row[0]:.2f}", f"{row[1] / WARM_LAUNCHES:.3f}", f"{distance:.1e}", sep="\t"
        )


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    with multiprocessing.Pool() as pool:
        pool.map(fill_cache, sorted(folder.glob("*.ttgir")), chunksize=1)
    import torch  # Only after the fork.

    print(torch.cuda.get_device_name(), file=sys.stderr)
    flush = torch.zeros(1 << 27, device="cuda")
    for path in sorted(folder.glob("*.json")):
        measure(json.loads(path.read_text()), sorted(folder.glob(f"{path.stem}.*.ttgir")), flush)
