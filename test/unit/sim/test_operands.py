import ml_dtypes
import numpy as np
import pytest
from support import ROOT, SOFTMAX, simulate

import mosaic_opt
from mosaic_opt import MosaicError
from mosaic_opt.api.npz import Archive
from mosaic_opt.sim.tpu.ops import RULES


def copied(element, array, out):
    body = f"%r0 = tpu.reshape %a0 : vector<2x{element}> -> vector<2x{element}>"
    return simulate(body, [(element, array)], [(element, (2,))], first_contents=[np.zeros(2, out)])


@pytest.mark.parametrize(
    ("element", "given", "out", "want"),
    [
        ("bf16", np.array([1.5, 257], np.float32), np.float32, [1.5, 256]),
        ("bf16", np.array([1.5, 3], ml_dtypes.bfloat16), ml_dtypes.bfloat16, [1.5, 3]),
        ("bf16", np.array([1.5, 3], ml_dtypes.bfloat16).view("V2"), np.float32, [1.5, 3]),
        ("f32", np.array([1, 2], ">f4"), np.float32, [1, 2]),
        ("f16", np.array([1, 2]), np.float16, [1, 2]),
        ("i32", np.array([2**32 - 1, 1], np.uint32), np.uint32, [2**32 - 1, 1]),
        ("i32", np.array([True, False]), np.int32, [1, 0]),
        ("i4", np.array([-8, 7], np.int8), np.int8, [-8, 7]),
        ("i4", np.array([15, 0], ml_dtypes.uint4), np.uint8, [15, 0]),
    ],
)
def test_arrays_of_any_fitting_type(element, given, out, want):
    got = copied(element, given, out)
    assert (got.dtype, got.tolist()) == (out, want)


@pytest.mark.parametrize(
    ("element", "given", "message"),
    [
        ("i8", np.array([1, 256]), "in0 holds 256, which does not fit the kernel's i8"),
        ("i32", np.array([1.5, 2]), "in0 holds float64, but the kernel expects the integers i32"),
        ("f32", np.array(["a", "b"]), "in0 holds <U1, but the kernel expects f32"),
        ("f32", np.zeros(2, "V2"), "in0 holds raw 2-byte items, which are no f32"),
    ],
)
def test_arrays_that_do_not_fit_are_refused(element, given, message):
    with pytest.raises(MosaicError, match=message):
        copied(element, given, np.int32)


def test_an_archive_is_never_unpickled(tmp_path):
    np.savez(tmp_path / "args.npz", in0=np.array([print], object), out0=np.zeros((8, 128)))
    with pytest.raises(MosaicError, match="cannot read in0: Object arrays cannot be loaded"):
        mosaic_opt.run(SOFTMAX, Archive(str(tmp_path / "args.npz")))


def test_softmax_matches_numpy_and_reports_progress():
    operands, seen = mosaic_opt.random_operands(SOFTMAX, seed=3), []

    def progress(steps, count):
        for step in steps:
            seen.append((step, count))
            yield step

    exp = np.exp(operands["in0"])
    got = mosaic_opt.run(SOFTMAX, operands, progress=progress)["out0"]
    np.testing.assert_allclose(got, exp / exp.sum(1, keepdims=True), 1e-5)
    assert seen == [((row,), 4) for row in range(4)]


def test_every_tpu_op_has_a_rule():
    reference = (ROOT / "docs" / "ops.md").read_text()
    assert reference.count("Simulated: yes") == sum(name.startswith("tpu.") for name in RULES)
    assert "Simulated: no" not in reference
