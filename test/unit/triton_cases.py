"""The Triton kernels of `test/kernels/triton`, and strategies for Triton's encodings."""

import numpy as np
from hypothesis import strategies as st
from support import ROOT

import mosaic_opt

FOLDER = ROOT / "test" / "kernels" / "triton"
NAMES = sorted(path.stem for path in FOLDER.glob("*.ttgir"))
"""Those that Triton's own TTGIR is here for."""
_INEXACT = {"attention": 2e-3, "libdevice": 2e-5, "softmax": 2e-5}
"""The other kernels' inputs are chosen so that their results are exact in any order."""


def load(name, suffix=".ttgir"):
    return mosaic_opt.load(FOLDER / f"{name}{suffix}")


def operands_of(name):
    return dict(np.load(FOLDER / f"{name}.npz"))


def assert_right(kernel, name):
    """Runs a kernel, and checks each array against its `want`, or else against its first contents."""
    arrays, tolerance = operands_of(name), _INEXACT.get(name.partition("_")[0], 0)
    results = mosaic_opt.run(kernel, arrays)
    assert results
    for key, got in results.items():
        want = arrays.get(f"want{key[3:]}", arrays[f"in{key[3:]}"])
        if tolerance:
            np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(got, want)


@st.composite
def _factors(draw, bits, rank):
    dims = draw(st.lists(st.integers(0, rank - 1), min_size=bits, max_size=bits))
    return [1 << dims.count(dim) for dim in range(rank)]


@st.composite
def blocked_fields(draw, rank):
    """The fields of a blocked encoding for 4 warps."""
    return {
        "sizes": draw(_factors(draw(st.integers(0, 3)), rank)),
        "lanes": draw(_factors(5, rank)),
        "warps": draw(_factors(2, rank)),
        "order": draw(st.permutations(range(rank))),
    }


def shapes(rank):
    return st.tuples(*[st.sampled_from([1, 2, 4, 8, 16, 32, 64])] * rank)


def blocked_text(sizes, lanes, warps, order):
    fields = f"sizePerThread = {sizes}, threadsPerWarp = {lanes}, warpsPerCTA = {warps}"
    return f"#ttg.blocked<{{{fields}, order = {list(order)}}}>"
