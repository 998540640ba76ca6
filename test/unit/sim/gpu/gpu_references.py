"""The table of numpy references for the GPU's rules.

A row is a body for `gpu_text.py`. It has its thread's word of the input as `%x`, and leaves `%r`.
"""

from dataclasses import dataclass, field

import ml_dtypes
import numpy as np

LANE = np.arange(32, dtype=np.int32)
INTEGERS = (LANE - 9) * 0x0123_4567
FLOATS = (LANE.astype(np.float32) + 1) / 7
SIGNED_FLOATS = FLOATS - 2


@dataclass
class Row:
    """A body, what it gives in each thread, and its input. `options` go to `gpu_kernel`."""

    body: str
    want: object
    x: np.ndarray = field(default_factory=lambda: INTEGERS)
    options: dict = field(default_factory=dict)


def ptx(*instructions):
    return "\n".join(f"ptx {instruction}" for instruction in instructions) + "\n"


def of_floats(instruction, want, x=FLOATS):
    return Row(ptx(instruction), np.asarray(want, np.float32), x)


def bits(array, dtype):
    """Returns the bit patterns of some numbers in a narrower type."""
    narrow = array.astype(dtype)
    return narrow.view(f"u{narrow.itemsize}").astype(np.int32)


UNSIGNED = INTEGERS.view(np.uint32)
ARITHMETIC = [
    of_floats("abs.f32 %r, %x", abs(SIGNED_FLOATS), SIGNED_FLOATS),
    of_floats("neg.f32 %r, %x", -FLOATS),
    of_floats("ex2.approx.ftz.f32 %r, %x", 2**FLOATS),
    of_floats("lg2.approx.f32 %r, %x", np.log2(FLOATS)),
    of_floats("sin.approx.f32 %r, %x", np.sin(FLOATS)),
    of_floats("cos.approx.f32 %r, %x", np.cos(FLOATS)),
    of_floats("tanh.approx.f32 %r, %x", np.tanh(FLOATS)),
    of_floats("sqrt.approx.f32 %r, %x", np.sqrt(FLOATS)),
    of_floats("rsqrt.approx.f32 %r, %x", FLOATS**-0.5),
    of_floats("rcp.approx.f32 %r, %x", 1 / FLOATS),
    of_floats("fma.rn.f32 %r, %x, %x, %x", FLOATS * FLOATS + FLOATS),
    of_floats("max.f32 %r, %x, 0f7FC00000", FLOATS),
    of_floats("max.NaN.f32 %r, %x, 0f7FC00000", FLOATS * np.nan),
    Row(ptx("add.ftz.f32 %r, %x, %x"), 0, LANE),
    Row(ptx("add.s32 %r, %x, %tid"), INTEGERS + LANE),
    Row(ptx("sub.s32 %r, %x, %tid"), INTEGERS - LANE),
    Row(ptx("mul.lo.s32 %r, %x, %tid"), INTEGERS * LANE),
    Row(ptx("mad.lo.s32 %r, %x, %tid, 5"), INTEGERS * LANE + 5),
    Row(ptx("min.u32 %r, %x, 77"), np.minimum(UNSIGNED, 77)),
    Row(ptx("max.s32 %r, %x, 77"), np.maximum(INTEGERS, 77)),
    *(
        Row(ptx(f"setp.{name}.s32 %is_so, %x, 0", "selp.b32 %r, 7, %x, %is_so"), want)
        for name, holds in zip(
            ("eq", "ne", "lt", "le", "gt", "ge"),
            (LANE == 9, LANE != 9, LANE < 9, LANE <= 9, LANE > 9, LANE >= 9),
            strict=True,
        )
        for want in [np.where(holds, 7, INTEGERS)]
    ),
    Row(ptx("not.b32 %r, %x"), ~INTEGERS),
    Row(ptx("and.b32 %r, %x, 0xF0F"), INTEGERS & 0xF0F),
    Row(ptx("or.b32 %r, %x, 0xF0F"), INTEGERS | 0xF0F),
    Row(ptx("xor.b32 %r, %x, 0xF0F"), INTEGERS ^ 0xF0F),
    Row(ptx("lop3.b32 %r, %x, 0xFF, %tid, (0xf0 & 0xcc) ^ 0xaa"), INTEGERS & 0xFF ^ LANE),
    Row(ptx("shl.b32 %r, %x, %tid"), INTEGERS << LANE),
    Row(ptx("shr.s32 %r, %x, 40"), INTEGERS >> 31),
    Row(ptx("shr.u32 %r, %x, %tid"), UNSIGNED >> LANE.view(np.uint32)),
    Row(ptx("prmt.b32 %r, %x, 0, 0x0123"), INTEGERS.byteswap()),
    Row(ptx("prmt.b32 %r, %x, 0, 0x8880"), INTEGERS.astype(np.int8).astype(np.int32)),
    Row(
        ptx("{ .reg .b16 low, high; mov.b32 {low, high}, %x; mov.b32 %r, {high, low}; }"),
        UNSIGNED << 16 | UNSIGNED >> 16,
    ),
    Row(ptx("mov.u32 %r, %%laneid"), LANE),
    Row(ptx("cvt.rzi.s32.f32 %r, %x"), SIGNED_FLOATS.astype(np.int32), SIGNED_FLOATS),
    of_floats("cvt.rn.f32.s32 %r, %x", INTEGERS, INTEGERS),
    Row(ptx("cvt.rn.bf16x2.f32 %r, %x, 0"), bits(FLOATS, ml_dtypes.bfloat16) << 16, FLOATS),
    Row(
        ptx("{ .reg .b16 two; cvt.rn.satfinite.e4m3x2.f32 two, 0, %x; cvt.u32.u16 %r, two; }"),
        bits(np.minimum(200 * FLOATS, 448), ml_dtypes.float8_e4m3fn),
        200 * FLOATS,
    ),
]

IS_LOW = "ptx setp.lt.s32 %is_low, %tid, 5\n%all = arith.constant -1 : i32\n"
WARP = [
    Row(ptx("shfl.sync.bfly.b32 %r, %x, 3, 31, -1"), INTEGERS[LANE ^ 3]),
    Row(ptx("shfl.sync.up.b32 %r, %x, 2, 0, -1"), INTEGERS[np.where(LANE < 2, LANE, LANE - 2)]),
    Row(ptx("shfl.sync.idx.b32 %r, %x, 1, 0x181F, -1"), INTEGERS[LANE // 8 * 8 + 1]),
    Row(
        f"{IS_LOW}%last = arith.constant 31 : i32\n"
        "%r = nvvm.shfl.sync down %all, %x, %c2, %last : i32 -> i32",
        INTEGERS[np.where(LANE < 30, LANE + 2, LANE)],
    ),
    Row(f"{IS_LOW}%r = nvvm.vote.sync ballot %all, %is_low -> i32", 0b11111),
    Row(f"{IS_LOW}%r = nvvm.redux.sync umax %x, %all : i32 -> i32", UNSIGNED.max()),
    Row(
        f"{IS_LOW}nvvm.bar.warp.sync %all : i32\n%is_it = nvvm.elect.sync -> i1\n"
        "%r = arith.extui %is_it : i1 to i32",
        (LANE == 0).astype(np.int32),
    ),
    Row(
        ptx("prefetch.tensormap [%p0]", "cp.async.bulk.prefetch.L2.global [%p0], 16")
        + ptx("griddepcontrol.wait", "mov.b32 %r, %x")
        + "nvvm.nanosleep %c1\nnvvm.prefetch level = L2, %ptr0 : !llvm.ptr\n"
        "nvvm.cp.async.bulk.tensor.prefetch %ptr0, box[%c0] : !llvm.ptr",
        INTEGERS,
    ),
]

SHARE = ptx("st.shared.b32 [%own], %x")
MIRROR = "%other = arith.xori %own, %c4 : i32\n" + ptx("ld.shared.b32 %r, [%other]")
MIRRORED = INTEGERS[LANE ^ 1]
ROW_ADDRESS = ptx("mad.lo.s32 %row, %tid, 16, %smem") + (
    "%row_ptr = llvm.inttoptr %row : i32 to !llvm.ptr<3>\n"
)
MATRIX = (
    "shape = #nvvm.ld_st_matrix_shape<m = 8, n = 8>, eltType = #nvvm.ld_st_matrix_elt_type<b16>"
)
TRANSPOSED = INTEGERS.view(np.int16).reshape(8, 8).T.copy().view(np.int32).ravel()
MEMORY = [
    Row(SHARE + MIRROR, MIRRORED),
    Row(
        ptx("st.shared.b32 [%smem], 0", "red.shared.add.u32 [%smem], %tid", "membar.cta")
        + ptx("fence.acq_rel.gpu", "ld.acquire.cta.shared.b32 %r, [%smem]"),
        LANE.sum(),
    ),
    Row(ptx("st.shared.b32 [%smem], 5", "atom.shared.add.u32 %r, [%smem], 2"), 5 + 2 * LANE),
    Row(
        ptx("st.shared.b32 [%smem], 3", "atom.shared.cas.b32 %r, [%smem], %tid, 99"),
        np.where(LANE <= 3, 3, 99),
    ),
    Row(
        f"{SHARE}{ROW_ADDRESS}%r = nvvm.ldmatrix %row_ptr {{num = 1 : i32, "
        f"layout = #nvvm.mma_layout<col>, {MATRIX}}} : (!llvm.ptr<3>) -> i32",
        TRANSPOSED,
    ),
    Row(
        f"{ROW_ADDRESS}nvvm.stmatrix %row_ptr, %x {{layout = #nvvm.mma_layout<col>, {MATRIX}}}"
        " : !llvm.ptr<3>, i32\nptx ld.shared.b32 %r, [%own]",
        TRANSPOSED,
    ),
]

INIT = ptx("@%is_first mbarrier.init.shared.b64 [%bar], 1") + "gpu.barrier\n"
EXPECT = ptx("@%is_first mbarrier.arrive.expect_tx.shared.b64 _, [%bar], 128")
WAIT = "nvvm.mbarrier.try_wait.parity %bar_ptr, %c0, %c0 : !llvm.ptr<3>, i32, i32\n"
OWN_POINTERS = (
    "%own_ptr = llvm.inttoptr %own : i32 to !llvm.ptr<3>\n"
    "%word_ptr = llvm.inttoptr %g0 : i64 to !llvm.ptr<1>\n"
    "nvvm.cp.async.shared.global %own_ptr, %word_ptr, 4, cache = ca : !llvm.ptr<3>, !llvm.ptr<1>\n"
)
COMPLETES = "mbarrier::complete_tx::bytes"
FENCE = (
    "nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.shared>, space = #nvvm.shared_space<cta>}\n"
)
DRAIN = "nvvm.cp.async.bulk.commit.group\nnvvm.cp.async.bulk.wait_group 0\n"
OF_INPUT = {"descriptors": [{"sizes": (4, 8), "strides": (8, 1), "box": (4, 8)}]}
OF_OUTPUT = {"descriptors": [{"sizes": (4, 8), "strides": (8, 1), "box": (4, 8), "buffer": 1}]}
READ_BACK = ptx("ld.global.b32 %r, [%g1]")
COPIES = [
    Row(
        f"{OWN_POINTERS}nvvm.cp.async.commit.group\nnvvm.cp.async.wait.group 0\n{MIRROR}", MIRRORED
    ),
    Row(OWN_POINTERS + ptx("cp.async.wait_all") + MIRROR, MIRRORED),
    Row(
        f"{INIT}{OWN_POINTERS}nvvm.cp.async.mbarrier.arrive %bar_ptr : !llvm.ptr<3>\n"
        + ptx("@%is_first mbarrier.arrive.shared.b64 _, [%bar]")
        + WAIT
        + MIRROR,
        MIRRORED,
    ),
    Row(
        INIT
        + EXPECT
        + ptx(
            f"@%is_first cp.async.bulk.shared::cta.global.{COMPLETES} [%smem], [%p0], 128, [%bar]"
        )
        + WAIT
        + MIRROR,
        MIRRORED,
    ),
    Row(
        SHARE
        + ptx("st.global.b32 [%g1], %tid", "fence.proxy.async")
        + ptx(
            "@%is_first cp.reduce.async.bulk.global.shared::cta.bulk_group.add.s32 [%p1], [%smem], 128"
        )
        + DRAIN
        + READ_BACK,
        INTEGERS + LANE,
    ),
    Row(
        INIT
        + EXPECT
        + "%cluster_ptr = llvm.addrspacecast %smem_ptr : !llvm.ptr<3> to !llvm.ptr<7>\n"
        "nvvm.cp.async.bulk.tensor.shared.cluster.global %cluster_ptr, %made0, %bar_ptr, "
        "box[%c4, %c1] predicate = %is_first : !llvm.ptr<7>, !llvm.ptr\n"
        + WAIT
        + ptx("ld.shared.b32 %r, [%own]"),
        np.pad(INTEGERS.reshape(4, 8)[1:, 4:], [(0, 1), (0, 4)]).ravel(),
        options=OF_INPUT,
    ),
    Row(
        f"{SHARE}{FENCE}nvvm.cp.async.bulk.tensor.global.shared.cta %made0, %smem_ptr, box[%c0, %c0], "
        f"predicate = %is_first : !llvm.ptr, !llvm.ptr<3>\n{DRAIN}{READ_BACK}",
        INTEGERS,
        options=OF_OUTPUT,
    ),
    Row(
        SHARE
        + ptx(
            "st.global.b32 [%g1], 0",
            "fence.proxy.async::generic.release.sync_restrict::shared::cta.cluster",
        )
        + "scf.if %is_first {\nnvvm.cp.async.bulk.tensor.reduce %made0, %smem_ptr, box[%c0, %c0] "
        f"{{redKind = #nvvm.tma_redux_kind<max>}} : !llvm.ptr, !llvm.ptr<3>\n}}\n{DRAIN}{READ_BACK}",
        np.maximum(INTEGERS, 0),
        options=OF_OUTPUT,
    ),
]

TWO_WARPS = {"threads": 64}
WIDE = np.arange(64, dtype=np.int32) * 3
FROM_OTHER_WARP = ptx("xor.b32 %other, %own, 128", "ld.shared.b32 %r, [%other]")
SWAPPED = np.roll(WIDE, 32)
PAIR = {"grid": 2, "cluster": 2}
TO_PEER = (
    "%peer = arith.xori %block, %c1 : i32\n"
    + ptx("mapa.shared::cluster.u32 %peer_own, %own, %peer")
    + ptx("mapa.shared::cluster.u32 %peer_bar, %bar, %peer")
)
MEET_CLUSTER = "nvvm.cluster.arrive\nnvvm.cluster.wait\n"
PUBLISH = "nvvm.fence.mbarrier.init\nnvvm.cluster.arrive.relaxed\nnvvm.cluster.wait\n"
SYNCHRONIZATION = [
    *(
        Row(f"{SHARE}{barrier}\n{FROM_OTHER_WARP}", SWAPPED, WIDE, TWO_WARPS)
        for barrier in (
            *("gpu.barrier", "nvvm.barrier0", "ptx bar.cta.sync 1, 64", "ptx barrier.sync 2"),
            "ptx barrier.cta.sync.aligned 15, 64",
            *(
                ptx(f"@%is_warp0 {name}.arrive 1, 64", "@!%is_warp0 bar.sync 1, 64")
                + ptx(f"@!%is_warp0 {name}.arrive 2, 64", "@%is_warp0 bar.sync 2, 64")
                for name in ("bar", "barrier")
            ),
        )
    ),
    Row(ptx("bar.red.popc.u32 %r, 1, 64, %is_warp0"), 32, WIDE, TWO_WARPS),
    Row(
        ptx("barrier.red.or.pred %is_any, 1, %is_first", "selp.b32 %r, 4, 5, %is_any"),
        4,
        WIDE,
        TWO_WARPS,
    ),
    Row(
        "%count = arith.constant 128 : i32\n"
        "nvvm.mbarrier.init %bar_ptr, %count, predicate = %is_first : !llvm.ptr<3>, i32, i1\n"
        f"gpu.barrier\n{SHARE}"
        "%wide_a = nvvm.mbarrier.arrive.nocomplete %bar_ptr, %c1 : !llvm.ptr<3>, i32 -> i64\n"
        f"%wide_b = nvvm.mbarrier.arrive %bar_ptr : !llvm.ptr<3> -> i64\n{WAIT}{FROM_OTHER_WARP}"
        "gpu.barrier\nptx @%is_first mbarrier.inval.shared.b64 [%bar]",
        SWAPPED,
        WIDE,
        TWO_WARPS,
    ),
    Row(
        INIT
        + ptx("@%is_first mbarrier.expect_tx.shared.b64 [%bar], 8")
        + "nvvm.mbarrier.arrive.expect_tx %bar_ptr, %c4, predicate = %is_first : !llvm.ptr<3>, i32, i1\n"
        "%is_early = nvvm.mbarrier.test.wait %bar_ptr, %c0 : !llvm.ptr<3>, i32 -> i1\n"
        + ptx("@%is_first mbarrier.complete_tx.shared.b64 [%bar], 12")
        + ptx("mbarrier.try_wait.parity.shared.b64 %is_late, [%bar], 0")
        + ptx("selp.b32 %early, 1, 2, %is_early", "selp.b32 %r, %early, 3, %is_late"),
        2,
    ),
    Row(
        SHARE + MEET_CLUSTER + "%peer = arith.xori %block, %c1 : i32\n"
        "%peer_ptr = nvvm.mapa %smem_ptr, %peer : !llvm.ptr<3> -> !llvm.ptr<7>\n"
        f"%r = llvm.load %peer_ptr : !llvm.ptr<7> -> i32\n{MEET_CLUSTER}",
        np.repeat(WIDE[[32, 0]], 32),
        WIDE,
        PAIR,
    ),
    *(
        Row(
            SHARE
            + INIT
            + PUBLISH
            + MEET_CLUSTER
            + TO_PEER
            + EXPECT
            + ptx(f"{instruction} [%peer_own], %x, [%peer_bar]")
            + WAIT
            + ptx("ld.shared.b32 %r, [%own]")
            + MEET_CLUSTER,
            want,
            WIDE,
            PAIR,
        )
        for instruction, want in [
            (f"st.async.shared::cluster.{COMPLETES}.b32", SWAPPED),
            (f"red.async.relaxed.cluster.shared::cluster.{COMPLETES}.add.u32", SWAPPED + WIDE),
        ]
    ),
    Row(
        "scf.if %is_warp0 {\nnvvm.setmaxregister decrease 24\n}\nptx mov.b32 %r, %x",
        WIDE,
        WIDE,
        TWO_WARPS,
    ),
    Row(  # There is no other cluster to take.
        INIT
        + ptx("@%is_first mbarrier.arrive.expect_tx.shared.b64 _, [%bar], 16")
        + ptx(
            f"@%is_first clusterlaunchcontrol.try_cancel.async.shared::cta.{COMPLETES}.b128 [%smem], [%bar]"
        )
        + WAIT
        + ptx(
            "{ .reg .b128 answer; ld.shared.b128 answer, [%smem]; "
            "clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 %is_taken, answer; "
            "@%is_taken clusterlaunchcontrol.query_cancel.get_first_ctaid.v4.b32.b128 {%at, _, _, _}, answer; }",
            "selp.b32 %r, %at, -1, %is_taken",
        ),
        -1,
    ),
]

# Each thread's word is 4 bytes of a matrix of s8: 64x32, of which the first 8 rows are also B.
GROUP, QUAD = np.arange(128) % 32 // 4, np.arange(128) % 4
BYTES = np.random.default_rng(0).integers(-100, 100, (4, 8, 16), np.int8)
"""Four of the 8x16 core matrices that an operand in shared memory is made of."""
WORDS = BYTES.view(np.int32).ravel()
OPERAND = np.concatenate([np.concatenate(BYTES[n : n + 2], 1) for n in (0, 2)]).astype(np.int32)
"""Those as 16x32, where the next along K is 128 bytes on, and the next 8 rows 256."""
PRODUCT = OPERAND @ OPERAND.T
WARPGROUP = {"threads": 128}


def descriptor(name, stride):
    return f"%wide_{name} = arith.constant {64 | 8 << 16 | stride // 16 << 32} : i64\n"


ALLOCATE = (
    "%slot_ptr = llvm.getelementptr %bar_ptr[8] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i8\n"
    "scf.if %is_warp0 {\nnvvm.tcgen05.alloc %slot_ptr, %c32 : !llvm.ptr<3>, i32\n"
    f"nvvm.tcgen05.relinquish_alloc_permit\n}}\n{SHARE}{FENCE}{INIT}"
    "%tmem = llvm.load %slot_ptr : !llvm.ptr<3> -> i32\n"
    "%tmem_ptr = llvm.inttoptr %tmem : i32 to !llvm.ptr<6>\n"
)
FREE = (
    "nvvm.tcgen05.wait <load>\nnvvm.tcgen05.fence <before>\ngpu.barrier\nnvvm.tcgen05.fence <after>\n"
    "scf.if %is_warp0 {\nnvvm.tcgen05.dealloc %tmem_ptr, %c32 : !llvm.ptr<6>, i32\n}\n"
)
MMA_OF_S8 = 2 << 4 | 1 << 7 | 1 << 10 | 1 << 17 | 8 << 24
TENSOR_CORES = [
    Row(
        ptx(
            "mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {%r, %s, %t, %u}, {%x, %x}, {%x}, {1, 1, 1, 1}"
        ),
        (BYTES[0].astype(np.int32) @ BYTES[0].T.astype(np.int32))[GROUP[:32], 2 * QUAD[:32]] + 1,
        WORDS[:32],
    ),
    Row(  # With a stride of 0, every 8 rows of A are the first 8.
        f"{SHARE}{FENCE}gpu.barrier\n{descriptor('a', 0)}nvvm.wgmma.fence.aligned\n"
        + ptx(
            "wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8 {%s, %r, %t, %u}, %wide_a, %wide_a, 0"
        )
        + "nvvm.wgmma.commit.group.sync.aligned\nnvvm.wgmma.wait.group.sync.aligned 0",
        PRODUCT[GROUP, 2 * QUAD + 1],
        WORDS,
        WARPGROUP,
    ),
    Row(
        ALLOCATE
        + ptx("tcgen05.st.sync.aligned.32x32b.x2.b32 [%tmem], {%x, %tid}")
        + "nvvm.tcgen05.wait <store>\n"
        + ptx("tcgen05.ld.red.sync.aligned.32x32b.x2.max.s32 {%s, %t}, %r, [%tmem]")
        + FREE,
        np.maximum(WORDS, np.arange(128)),
        WORDS,
        WARPGROUP,
    ),
    Row(
        f"{ALLOCATE}{descriptor('a', 128)}scf.if %is_first {{\n"
        "nvvm.tcgen05.cp %tmem_ptr, %wide_a {shape = #nvvm.tcgen05_cp_shape<shape_32x128b>, "
        "multicast = #nvvm.tcgen05_cp_multicast<warpx4>}\n"
        f"nvvm.tcgen05.commit %bar_ptr : !llvm.ptr<3>\n}}\n{WAIT}nvvm.tcgen05.fence <after>\n"
        "%r = nvvm.tcgen05.ld %tmem_ptr {shape = #nvvm.tcgen05_ldst_shape<shape_32x32b>} : i32\n"
        + FREE,
        np.tile(WORDS[::4], 4),
        WORDS,
        WARPGROUP,
    ),
    Row(
        f"{ALLOCATE}{descriptor('a', 0)}scf.if %is_first {{\n"
        + ptx(f"tcgen05.mma.cta_group::1.kind::i8 [%tmem], %wide_a, %wide_a, {MMA_OF_S8}, 0")
        + 'llvm.call_intrinsic "llvm.nvvm.tcgen05.commit.shared.cg1"(%bar_ptr) : (!llvm.ptr<3>) -> ()\n'
        + f"}}\n{WAIT}nvvm.tcgen05.fence <after>\n"
        + ptx("tcgen05.ld.sync.aligned.32x32b.x2.b32 {%s, %r}, [%tmem]")
        + FREE,
        PRODUCT[np.arange(128) % 8, 1],
        WORDS,
        WARPGROUP,
    ),
]

DIVISOR = "%y = arith.addi %tid, %c1 : i32\n%places = arith.andi %tid, %c2 : i32\n"
UNSIGNED_DIVISOR = LANE.view(np.uint32) + 1
QUOTIENT = np.trunc(INTEGERS / (LANE + 1)).astype(np.int32)
LLVM = [
    *(
        Row(f"{DIVISOR}%r = llvm.{name} %x, %y : i32", want)
        for name, want in {
            "add": INTEGERS + LANE + 1,
            "sub": INTEGERS - LANE - 1,
            "mul": INTEGERS * (LANE + 1),
            "and": INTEGERS & LANE + 1,
            "or": INTEGERS | LANE + 1,
            "xor": INTEGERS ^ LANE + 1,
            "udiv": UNSIGNED // UNSIGNED_DIVISOR,
            "urem": UNSIGNED % UNSIGNED_DIVISOR,
            "sdiv": QUOTIENT,
            "srem": INTEGERS - QUOTIENT * (LANE + 1),
        }.items()
    ),
    Row("%r = llvm.shl %x, %tid : i32", INTEGERS << LANE),
    Row("%r = llvm.ashr %x, %tid : i32", INTEGERS >> LANE),
    Row("%r = llvm.lshr %x, %tid : i32", UNSIGNED >> LANE.view(np.uint32)),
    Row(
        """%f = llvm.bitcast %x : i32 to f32
        %half = llvm.mlir.constant(0.5 : f32) : f32
        %sum = llvm.fadd %f, %half : f32
        %product = llvm.fmul %sum, %f : f32
        %rest = llvm.fsub %product, %half : f32
        %r = llvm.bitcast %rest : f32 to i32""",
        (FLOATS + 0.5) * FLOATS - 0.5,
        FLOATS,
    ),
    Row(
        """%byte = llvm.trunc %x : i32 to i8
        %signed = llvm.sext %byte : i8 to i32
        %unsigned = llvm.zext %byte : i8 to i32
        %none = llvm.mlir.zero : i32
        %either = llvm.select %is_first, %none, %unsigned : i1, i32
        %r = llvm.sub %either, %signed : i32""",
        np.where(LANE, INTEGERS & 0xFF, 0) - INTEGERS.astype(np.int8),
    ),
    Row(
        """%empty = llvm.mlir.poison : !llvm.struct<(i32, array<2 x i32>)>
        %struct = llvm.insertvalue %x, %empty[1, 1] : !llvm.struct<(i32, array<2 x i32>)>
        %field = llvm.extractvalue %struct[1, 1] : !llvm.struct<(i32, array<2 x i32>)>
        %local = llvm.alloca %c2 x i32 : (i32) -> !llvm.ptr
        %second = llvm.getelementptr %local[%c1] : (!llvm.ptr, i32) -> !llvm.ptr, i32
        llvm.store %field, %second : i32, !llvm.ptr
        %r = llvm.load %second : !llvm.ptr -> i32""",
        INTEGERS,
    ),
]

SHARED = "#gpu.address_space<workgroup>"
MEMREFS = [
    Row(
        """%matrix = memref.expand_shape %b0 [[0, 1]] output_shape [4, 8] : memref<32xi32> into memref<4x8xi32>
        %turned = memref.transpose %matrix (i, j) -> (j, i) : memref<4x8xi32> to memref<8x4xi32, strided<[1, 8]>>
        %four = memref.dim %turned, %one : memref<8x4xi32, strided<[1, 8]>>
        %i = arith.divui %thread, %four : index
        %j = arith.remui %thread, %four : index
        %line = memref.subview %turned[%i, 0] [1, 4] [1, 1] : memref<8x4xi32, strided<[1, 8]>> to memref<4xi32, strided<[8], offset: ?>>
        %r = memref.load %line[%j] : memref<4xi32, strided<[8], offset: ?>>""",
        INTEGERS.reshape(4, 8).T.ravel(),
    ),
    Row(
        """%odd = memref.reinterpret_cast %b0 to offset: [3], sizes: [4], strides: [2] : memref<32xi32> to memref<4xi32, strided<[2], offset: 3>>
        %vague = memref.cast %odd : memref<4xi32, strided<[2], offset: 3>> to memref<?xi32, strided<[?], offset: ?>>
        %base, %skip, %size, %stride = memref.extract_strided_metadata %vague : memref<?xi32, strided<[?], offset: ?>> -> memref<i32>, index, index, index
        %span = arith.muli %size, %stride : index
        %end = arith.addi %span, %skip : index
        %r = arith.index_cast %end : index to i32""",
        11,
    ),
    Row(
        f"""%tile = memref.view %bytes[%zero][] : memref<?xi8, {SHARED}> to memref<4x8xi32, {SHARED}>
        %flat = memref.collapse_shape %tile [[0, 1]] : memref<4x8xi32, {SHARED}> into memref<32xi32, {SHARED}>
        memref.store %x, %flat[%thread] : memref<32xi32, {SHARED}>
        %two = vector.load %tile[%one, %zero] : memref<4x8xi32, {SHARED}>, vector<2xi32>
        %local = memref.alloca() : memref<2xi32>
        vector.store %two, %local[%zero] : memref<2xi32>, vector<2xi32>
        %r = memref.load %local[%one] : memref<2xi32>""",
        INTEGERS[9],
    ),
]

AS_BYTES = "%one_word = vector.broadcast %x : i32 to vector<1xi32>\n"
AS_BYTES += "%v = vector.bitcast %one_word : vector<1xi32> to vector<4xi8>\n"
FROM_BYTES = "\n%r = llvm.bitcast %w : vector<4xi8> to i32"
BYTES_OF_LANES = INTEGERS.view(np.int8).reshape(32, 4)


def of_bytes(body, order):
    return Row(AS_BYTES + body + FROM_BYTES, BYTES_OF_LANES[:, order].copy().view(np.int32).ravel())


VECTORS = [
    of_bytes("%w = vector.shuffle %v, %v [3, 6, 0, 1] : vector<4xi8>, vector<4xi8>", [3, 2, 0, 1]),
    of_bytes(
        """%part = vector.extract_strided_slice %v {offsets = [2], sizes = [2], strides = [1]} : vector<4xi8> to vector<2xi8>
        %w = vector.insert_strided_slice %part, %v {offsets = [1], strides = [1]} : vector<2xi8> into vector<4xi8>""",
        [0, 2, 3, 3],
    ),
    of_bytes(
        """%e:4 = vector.to_elements %v : vector<4xi8>
        %square = vector.from_elements %e#1, %e#0, %e#3, %e#3 : vector<2x2xi8>
        %w = vector.shape_cast %square : vector<2x2xi8> to vector<4xi8>""",
        [1, 0, 3, 3],
    ),
    of_bytes(
        """%last = vector.extract %v[3] : i8 from vector<4xi8>
        %u = vector.insert %last, %v[0] : i8 into vector<4xi8>
        %second = llvm.extractelement %v[%c1 : i32] : vector<4xi8>
        %w = llvm.insertelement %second, %u[%c2 : i32] : vector<4xi8>""",
        [3, 1, 1, 3],
    ),
    of_bytes(
        """%even, %odd = vector.deinterleave %v : vector<4xi8> -> vector<2xi8>
        %w = vector.interleave %odd, %even : vector<2xi8> -> vector<4xi8>""",
        [1, 0, 3, 2],
    ),
    Row(
        AS_BYTES + "%most = vector.reduction <maxsi>, %v : vector<4xi8> into i8\n"
        "%r = arith.extsi %most : i8 to i32",
        BYTES_OF_LANES.max(axis=1).astype(np.int32),
    ),
]

CONTROL = [
    Row(
        """%r = scf.for %i = %c0 to %tid step %c2 iter_args(%sum = %c0) -> i32 : i32 {
          %next = arith.addi %sum, %i : i32
          scf.yield %next : i32
        }""",
        np.array([sum(range(0, lane, 2)) for lane in LANE], np.int32),
    ),
    Row(
        """%r = scf.while (%power = %c1) : (i32) -> i32 {
          %is_below = arith.cmpi slt, %power, %tid : i32
          scf.condition(%is_below) %power : i32
        } do {
        ^bb0(%old: i32):
          %new = arith.muli %old, %c2 : i32
          scf.yield %new : i32
        }""",
        np.array([1 << max(int(lane) - 1, 0).bit_length() for lane in LANE], np.int32),
    ),
    Row(
        """%r = scf.index_switch %thread -> i32
        case 2 { scf.yield %x : i32 }
        default {
          %chosen = scf.if %is_first -> i32 {
            cf.assert %is_first, "only the first is here"
            llvm.intr.assume %is_first : i1
            gpu.printf "%d\\n", %x : i32
            scf.yield %c4 : i32
          } else {
            %inner = scf.execute_region -> i32 { scf.yield %tid : i32 }
            scf.yield %inner : i32
          }
          scf.yield %chosen : i32
        }""",
        np.select([LANE == 2, LANE == 0], [INTEGERS, 4], LANE),
    ),
    *(
        Row(
            f"%n = gpu.{name} x\n%r = arith.index_cast %n : index to i32",
            np.repeat(np.int32(want), 192 // np.size(want)),
            np.zeros(192, np.int32),
            {"grid": 6, "cluster": 2},
        )
        for name, want in {
            "block_dim": 32,
            "grid_dim": 6,
            "cluster_dim_blocks": 2,
            "cluster_dim": 3,
            "cluster_id": [0, 0, 1, 1, 2, 2],
            "cluster_block_id": [0, 1] * 3,
        }.items()
    ),
]

ROWS = [
    *ARITHMETIC, *WARP, *MEMORY, *COPIES, *SYNCHRONIZATION, *TENSOR_CORES,
    *LLVM, *MEMREFS, *VECTORS, *CONTROL,
]  # fmt: skip
