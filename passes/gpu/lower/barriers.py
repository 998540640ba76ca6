"""The ops on mbarriers, and those that take over another cluster's work.

Every thread of a warpgroup arrives, so that each releases its own writes, and a barrier counts 128
for each arrival of the kernel's. One that orders the tensor core counts 1, as a commit does.
"""

from collections.abc import Sequence

from mosaic_opt.core.ir import element_type
from mosaic_opt.layout.gpu.registers import THREADS
from mosaic_opt.layout.gpu.targets import WARPGROUP
from mosaic_opt.mlir.dialects import mosaic_gpu
from mosaic_opt.passes.gpu.lower.lowering import Lowering, Result, lowers
from mosaic_opt.passes.gpu.lower.views import SHARED, shared_address, space_of
from mosaic_opt.passes.gpu.lower.writer import WORD, require
from mosaic_opt.passes.rewrite import integer_type

_BARRIER_BYTES = 8
_MAX_COUNT = (1 << 20) - 1
_MAX_BARRIERS = 1 << 15
"""More than fit into shared memory."""


@lowers("mosaic_gpu.initialize_barrier")
def lower_initialize(op: mosaic_gpu.InitializeBarrierOp, w: Lowering) -> Sequence[Result]:
    count = op.arrival_count.value * (1 if op.orders_tensor_core.value else THREADS)
    require(count <= _MAX_COUNT, f"would count {count:,} arrivals, and the most is {_MAX_COUNT:,}")
    require(op.num_barriers.value <= _MAX_BARRIERS, "has more barriers than fit in shared memory")
    inside = w.only_if(w.compare("eq", w.threads.in_block, 0))
    for number in range(op.num_barriers.value):
        address = inside.offset_pointer(op.base_pointer, number * _BARRIER_BYTES)
        inside.create("nvvm.mbarrier.init", [], [address, inside.value(count)], {})
    return []


@lowers("mosaic_gpu.arrive")
def lower_arrive(op: mosaic_gpu.ArriveOp, w: Lowering) -> Sequence[Result]:
    barrier, arrives, count = shared_address(w, op.barrier), w.both(op.predicate), 1
    if op.orders_tensor_core.value:
        w.ptx("tcgen05.fence::before_thread_sync;")
        w.synchronize()
        arrives = w.both(arrives, w.is_leader)
    elif w.kernel.is_per_warp:
        count = WARPGROUP
    space = "shared" if space_of(op.barrier) == SHARED else "release.cluster.shared::cluster"
    w.ptx(f"mbarrier.arrive.{space}.b64 _, [?], ?;", barrier, count, when=arrives)
    return []


@lowers("mosaic_gpu.arrive_expect_tx")
def lower_expect(op: mosaic_gpu.ArriveExpectTxOp, w: Lowering) -> Sequence[Result]:
    barrier = shared_address(w, op.barrier)
    expect = "mbarrier.arrive.expect_tx.shared.b64 _, [?], ?;"
    if mosaic_gpu.BarrierType(element_type(op.barrier)).orders_tensor_core:
        w.ptx(expect, barrier, op.expect_tx, when=w.is_leader)
        return []
    if w.kernel.is_per_warp:
        w.ptx("mbarrier.arrive.shared.b64 _, [?], ?;", barrier, WARPGROUP - 1)
    w.ptx(expect, barrier, w.select(w.flag_value(w.is_leader), op.expect_tx, w.value(0)))
    return []


@lowers("mosaic_gpu.try_cluster_cancel")
def lower_try_cancel(op: mosaic_gpu.TryClusterCancelOp, w: Lowering) -> Sequence[Result]:
    instruction = "clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes"
    w.ptx(
        f"{instruction}.multicast::cluster::all.b128 [?], [?];",
        shared_address(w, op.cancellation_result),
        shared_address(w, op.barrier),
        when=w.both(op.predicate, w.is_leader),
    )
    return []


@lowers("mosaic_gpu.query_cluster_cancel")
def lower_query_cancel(op: mosaic_gpu.QueryClusterCancelOp, w: Lowering) -> Sequence[Result]:
    query, i32 = "clusterlaunchcontrol.query_cancel", integer_type(WORD)
    text = (
        "{ .reg .b128 answer; ld.shared.b128 answer, [$4];"
        f" {query}.is_canceled.pred.b128 $3, answer;"
        f" @$3 {query}.get_first_ctaid.v4.b32.b128 {{$0, $1, $2, _}}, answer; }}"
    )
    address = w.value(shared_address(w, op.cancellation_result))
    return w.assembly(text, "=r,=r,=r,=b,r", [i32, i32, i32, integer_type(1)], [address])
