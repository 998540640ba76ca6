"""Comparing a run's results with the expected ones."""

import re
from collections.abc import Iterator, Mapping

import numpy as np

from mosaic_opt.core.ir import nested_ops
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.sim.errors import spell_index, spell_shape

SHOWN = 5
_ROUNDING = {r"f[468]E\w+": 0.25, "bf16": 2e-2, "f16": 2e-3}
_F32_ROUNDING = 1e-4
_ARITHMETIC = ("arith.", "math.", "tpu.matmul", "tpu.conv", "tpu.truncf", "vector.multi_reduction")


def rounding_of(kernel: Kernel) -> float:
    """How much its floats may differ when sums are reordered, by the narrowest that it computes."""
    ops = (op for op in nested_ops(kernel.module) if op.name.startswith(_ARITHMETIC))
    types = " ".join({str(each.type) for op in ops for each in op.results})
    found = (error for name, error in _ROUNDING.items() if re.search(rf"(x|\b){name}\b", types))
    return next(found, _F32_ROUNDING)


def changes(
    results: Mapping[str, np.ndarray],
    before: Mapping[str, np.ndarray],
    rounding: float,
    rtol: float | None,
    atol: float | None,
) -> Iterator[str]:
    """Between two runs. With no tolerance given, integers must be equal, and floats may differ by
    `rounding` of their own size and of their array's median size."""
    for name, want in before.items():
        relative, absolute, is_float = rtol or 0, atol or 0, "float" in want.dtype.name
        if want.dtype.kind not in "iuf":
            want = want.astype(np.float32)
        if is_float and rtol is None and atol is None:
            sizes = np.abs(want[np.isfinite(want) & (want != 0)])
            relative, absolute = rounding, rounding * float(np.median(sizes)) if sizes.size else 0
        yield from differences(results, {name: want}, relative, absolute)


def differences(
    results: Mapping[str, np.ndarray], expected: Mapping[str, np.ndarray], rtol: float, atol: float
) -> Iterator[str]:
    """A report for each output that is not as expected. `wantN` stands for `outN`, and wins."""
    numbers = {match[1] for name in expected if (match := re.fullmatch(r"(?:out|want)(\d+)", name))}
    if not numbers:
        yield "it holds no array named out0, want0 or the like"
    for number in sorted(numbers, key=int):
        name = f"out{number}"
        want = expected[f"want{number}" if f"want{number}" in expected else name]
        if name not in results:
            yield f"the kernel has no {name}"
        elif results[name].shape != want.shape:
            shapes = spell_shape(results[name].shape), spell_shape(want.shape)
            yield f"{name} has shape {shapes[0]}, not {shapes[1]}"
        elif want.dtype.kind not in "biuf":
            yield f"the expected {name} holds {want.dtype}; save it as float32 or as integers"
        else:
            yield from _compare(name, results[name], want, rtol, atol)


def _compare(
    name: str, got: np.ndarray, want: np.ndarray, rtol: float, atol: float
) -> Iterator[str]:
    with np.errstate(all="ignore"):
        if rtol or atol:
            wrong = ~np.isclose(got.astype(np.float64), want, rtol, atol, equal_nan=True)
        else:
            wrong = (got != want) & ~(np.isnan(got) & np.isnan(want))
    if wrong.any():
        count = f"{wrong.sum()} of {wrong.size} elements"
        lines = [f"{name} differs in {count} (rtol {rtol:g}, atol {atol:g})"]
        for flat in np.flatnonzero(wrong)[:SHOWN]:
            index = np.unravel_index(flat, got.shape)
            lines.append(f"  at {spell_index(index)}: got {got[index]!s}, expected {want[index]!s}")
        yield "\n".join(lines)
