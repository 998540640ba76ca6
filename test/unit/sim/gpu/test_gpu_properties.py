"""Laws of TMA, of the race detector and of serde, on kernels drawn at random."""

import itertools

import numpy as np
import pytest
from gpu_references import ROWS
from gpu_text import gpu_kernel
from hypothesis import given, settings
from hypothesis import strategies as st
from support import parse_trusted
from test_gpu_references import kernel_of

import mosaic_opt
from mosaic_opt import MosaicError
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import mosaic_gpu


@st.composite
def tile_loads(draw):
    swizzle = draw(st.sampled_from([16, 32, 64, 128]))
    major = draw(st.lists(st.integers(1, 4), max_size=3))
    sizes = (*major, 4 * draw(st.integers(1, 10)))
    box = (*(draw(st.integers(1, 3)) for _ in major), 4 * draw(st.integers(1, swizzle // 16)))
    corner = (*(draw(st.integers(-2, 4)) for _ in major), 4 * draw(st.integers(-2, 10)))
    return sizes, box, corner, swizzle, 128 * draw(st.integers(0, 8))


@settings(max_examples=60)
@given(tile_loads())
def test_tma_puts_each_element_where_the_manual_says(load):
    """The reference walks the box one element at a time."""
    sizes, box, corner, swizzle, start = load
    x = np.arange(1, 1 + np.prod(sizes), dtype=np.int32).reshape(sizes)
    want = np.full(2048, -1, np.int32)
    for number, index in enumerate(np.ndindex(box)):
        row, column = divmod(number, box[-1])
        address = 1024 + start + row * max(4 * box[-1], swizzle) + 4 * column
        address ^= address >> 3 & swizzle - 16
        place = tuple(np.add(corner, index))
        is_inside = all(0 <= i < size for i, size in zip(place, sizes, strict=True))
        want[(address - 1024) // 4] = x[place] if is_inside else 0

    coordinates = ", ".join(map(str, reversed(corner)))
    body = f"""
    ptx st.shared.v2.b32 [%own_pair], {{-1, -1}}
    ptx @%is_first mbarrier.init.shared.b64 [%bar], 1
    ptx fence.proxy.async
    gpu.barrier
    ptx @%is_first mbarrier.arrive.expect_tx.shared.b64 _, [%bar], {4 * np.prod(box)}
    ptx @%is_first cp.async.bulk.tensor.{len(box)}d.shared::cta.global.mbarrier::complete_tx::bytes [%smem+{start}], [%d0, {{{coordinates}}}], [%bar]
    nvvm.mbarrier.try_wait.parity %bar_ptr, %c0, %c0 : !llvm.ptr<3>, i32, i32
    ptx ld.shared.b32 %low, [%own]
    ptx ld.shared.b32 %high, [%own+4096]
    ptx st.global.b32 [%g1], %low
    ptx st.global.b32 [%g1+4096], %high"""
    body = f"ptx mad.lo.s32 %own_pair, %tid, 8, %smem{body}"
    strides = [stride // 4 for stride in x.strides]
    descriptor = {"sizes": sizes, "strides": strides, "box": box, "swizzle": swizzle}
    text = gpu_kernel(body, (f"{x.size}xi32", "2048xi32"), threads=1024, descriptors=[descriptor])
    results = mosaic_opt.run(parse_trusted(text), {"in0": x.ravel(), "out0": want * 0})
    np.testing.assert_array_equal(results["out0"], want)


WARPS = range(3)
STEPS = st.one_of(
    st.tuples(st.sampled_from(["load", "store"]), st.sampled_from(WARPS), st.integers(0, 1)),
    st.tuples(st.just("meet"), st.sampled_from(list(itertools.combinations(WARPS, 2))), st.just(0)),
)


def has_race(steps):
    """Keeps, for each warp, the set of all accesses that come before its next."""
    before, accesses = [set() for _ in WARPS], []
    for kind, who, word in steps:
        if kind == "meet":
            before[who[0]], before[who[1]] = [before[who[0]] | before[who[1]] for _ in who]
            continue
        for number, (other_kind, other_word) in enumerate(accesses):
            if other_word == word and "store" in (kind, other_kind) and number not in before[who]:
                return True
        before[who].add(len(accesses))
        accesses.append((kind, word))
    return False


@given(st.lists(STEPS, max_size=12), st.integers(0, 9))
def test_a_race_is_found_just_if_no_chain_of_barriers_orders_two_accesses(steps, seed):
    lines = [f"ptx setp.eq.s32 %is_{warp}, %warp, {warp}" for warp in WARPS]
    for number, (kind, who, word) in enumerate(steps):
        if kind == "meet":
            lines += [f"ptx @%is_{warp} bar.sync {sum(who)}, 64" for warp in who]
        elif kind == "store":
            lines.append(f"ptx @%is_{who} st.shared.b32 [%smem+{4 * word}], {number}")
        else:
            lines.append(f"ptx @%is_{who} ld.shared.b32 %x{number}, [%smem+{4 * word}]")
    kernel = parse_trusted(gpu_kernel("\n".join(lines), (), threads=96))
    if has_race(steps):
        with pytest.raises(MosaicError, match="data race"):
            mosaic_opt.run(kernel, {}, seed=seed)
    else:
        assert not mosaic_opt.run(kernel, {}, seed=seed).findings


@given(st.integers(0, len(ROWS) - 1), st.integers(1, 9))
def test_a_kernel_comes_back_from_every_version(number, version):
    kernel = kernel_of(number)
    serde = f"mosaic-serde{{serialize=true target-version={version}}}"
    again = mosaic_opt.run_pipeline(
        kernel, serde + ",mosaic-serde{serialize=false keep-version-attr=false}"
    )
    assert str(again.module) == str(kernel.module)


def test_the_dialect_has_its_own_classes():
    text = """func.func @f(%x: i32) attributes {tile = #mosaic_gpu.tile<[8, 64]>} {
      %y = mosaic_gpu.assume_multiple %x, 8 : i32
      return
    }"""
    kernel = mosaic_opt.parse(text)
    function = kernel.module.regions[0].blocks[0].operations[0]
    op = function.regions[0].blocks[0].operations[0]
    assert isinstance(op, mosaic_gpu.AssumeMultipleOp)
    assert ir.IntegerAttr(op.multiple).value == 8
    assert list(function.attributes["tile"].tiling) == [8, 64]
