"""Comparing a run's results with the expected ones."""

import re
from collections.abc import Iterator, Mapping

import numpy as np

from mosaic_opt.sim.errors import spell_index, spell_shape

SHOWN = 5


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
