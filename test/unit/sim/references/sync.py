"""Rows for semaphores, copies and the ids of cores. The simulator reports a race, a deadlock or a
semaphore that is left over, so a row that passes also shows that its waits order what they must."""

import numpy as np

from references.memory import SMEM, stored
from references.row import SUBCORE, UNTOUCHED, Row
from references.values import f32, i32, numbered

SEMAPHORE = "memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem>>"
DMA = "memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>"
CORES, SUBCORES = 2, 16
"""The SparseCores of a v6e, and the vector subcores of each."""
ON_V6E = {**SUBCORE, "options": {"target": "v6e"}}

NEXT_DEVICE = """%me = tpu.device_id : i32
                 %after = arith.addi %me, %n1 : i32
                 %next = arith.remsi %after, %n3 : i32"""


def _semaphores():
    body = f"""%sem = tpu.sem_alloc : {SEMAPHORE}
               %r = tpu.sem_read %sem : {SEMAPHORE} -> i32
               tpu.sem_signal %sem, %n2 : {SEMAPHORE}
               tpu.sem_signal %sem, %n3 : {SEMAPHORE}
               %s = tpu.sem_read %sem : {SEMAPHORE} -> i32
               tpu.sem_wait %sem, %n4 : {SEMAPHORE}
               %t = tpu.sem_read %sem : {SEMAPHORE} -> i32
               tpu.sem_wait %sem, %a : {SEMAPHORE}"""
    counts = [i32(0), i32(5), i32(1)]
    yield Row("tpu.sem_signal tpu.sem_alloc tpu.sem_read tpu.sem_wait", body, [i32(1)], counts)
    yield Row("tpu.sem_wait", body, [i32(2)], counts, case="too-much", error="deadlock")
    yield Row("tpu.sem_alloc", body, [i32(0)], counts, case="left-over", error="ends")

    yield Row(
        "tpu.device_id", "%r = tpu.device_id : i32", [], [i32([0, 1, 2])], options={"devices": 3}
    )
    # Each device adds its own id and 1 to the next one's semaphore, so only the right amount passes.
    body = f"""{NEXT_DEVICE}
               %sem = tpu.sem_barrier : {SEMAPHORE}
               tpu.sem_signal %sem, %after device_id %next : {SEMAPHORE}
               tpu.sem_wait %sem, %a : {SEMAPHORE}
               %r = tpu.sem_read %sem : {SEMAPHORE} -> i32"""
    inputs, outputs = [i32(np.roll([1, 2, 3], 1))], [i32([0, 0, 0])]
    yield Row("tpu.sem_barrier tpu.sem_signal", body, inputs, outputs, options={"devices": 3})


def _copies():
    x = numbered(8, 128)
    inputs, outputs = [f32(x).in_space("hbm")], [f32(x), f32(x)]
    ends = f"source(%A : $A) target(%R : $R) target_semaphore(%done : {DMA})"
    read = "%s = vector.load %R[%c0, %c0] : $R, $s"
    scratch = [f"%done: {DMA}"]
    for op, wait in [
        ("tpu.wait_dma", f"tpu.wait_dma {ends} {{wait_target = true}}"),
        ("tpu.wait_dma2", f"tpu.wait_dma2 semaphore(%done : {DMA}) src(%A : $A) dst(%R : $R)"),
    ]:
        body = f"tpu.enqueue_dma {ends}\n{wait}\n{read}"
        yield Row(f"{op} tpu.enqueue_dma", body, inputs, outputs, scratch=scratch)
    body = f"tpu.enqueue_dma {ends}\n{read}\n{wait}"
    yield Row("tpu.enqueue_dma", body, inputs, outputs, "read-early", scratch=scratch, error="race")

    x = numbered(3, 8, 128)
    ends = f"source(%A : $A) target(%R : $R) source_semaphore(%sent : {DMA}) target_semaphore(%done : {DMA}) device_id(%next)"
    body = f"""{NEXT_DEVICE}
               tpu.enqueue_dma {ends}
               tpu.wait_dma {ends} {{wait_target = false}}
               tpu.wait_dma {ends} {{wait_target = true}}"""
    yield Row(
        "tpu.enqueue_dma tpu.wait_dma",
        body,
        [f32(x)],
        [f32(np.roll(x, 1, 0))],
        case="remote",
        scratch=[*scratch, f"%sent: {DMA}"],
        options={"devices": 3, "entry_barrier": True},
    )


def _indirect_copies():
    ops = "tpu.enqueue_indirect_dma tpu.wait_indirect_dma"
    settings = {**SUBCORE, "scratch": [f"%done: {DMA}"]}
    copy = f"""tpu.enqueue_indirect_dma source(%A : $A) target(%R : $R) offsets(%b : $b) {{filter}} semaphore(%done : {DMA}) {{add}}
               tpu.wait_indirect_dma semaphore(%done : {DMA}) src(%A : $A) dst(%R : $R)"""
    table, offsets = numbered(12, 8), np.array([11, 0, 3, 3, 7, 2, 9, 5])
    inputs = [i32(table).in_space("hbm"), i32(offsets)]
    yield Row(
        ops,
        copy.format(filter="", add=""),
        inputs,
        [i32(table[offsets])],
        case="gather",
        **settings,
    )
    kept = i32(np.where(offsets[:, None] == 3, UNTOUCHED, table[offsets]))
    body = copy.format(filter="offset_filter(%n3)", add="")
    yield Row(ops, body, inputs, [kept], case="filtered", **settings)

    sums = np.full(table.shape, UNTOUCHED)
    np.add.at(sums, offsets, table[:8])
    inputs, outputs = [i32(table[:8]), i32(offsets)], [i32(sums).in_space("hbm")]
    body = copy.format(filter="", add="{add = true}")
    yield Row(ops, body, inputs, outputs, case="scatter-add", **settings)


def _report(value):
    """Returns ops that write an i32 to this subcore's own element of the output."""
    word, far = f"memref<1x1xi32, {SMEM}>", "memref<1x1xi32, #tpu.memory_space<hbm>>"
    ends = f"source(%word : {word}) target(%own : {far}) target_semaphore(%done : {DMA})"
    return f"""%word = memref.alloca() : {word}
               %done = tpu.sem_alloc : {DMA}
               memref.store {value}, %word[%c0, %c0] : {word}
               %own = tpu.memref_slice %R[%core, %subcore] : $R -> {far}
               tpu.enqueue_dma {ends}
               tpu.wait_dma {ends} {{wait_target = true}}"""


def _subcores():
    core, subcore = np.indices((CORES, SUBCORES))
    ids = "%core = tpu.core_id : i32\n%subcore = tpu.subcore_id : i32"
    for op, value, result in (
        ("tpu.core_id", "%core", core),
        ("tpu.subcore_id", "%subcore", subcore),
    ):
        yield Row(op, f"{ids}\n{_report(value)}", [], [i32(result).in_space("hbm")], **ON_V6E)

    # Every subcore adds its id to the count of subcore 5, and all then read the sum.
    count = f"memref<1xi32, {SMEM}>"
    body = f"""{ids}
               memref.store %n100, %count[%c0] : {count}
               tpu.barrier barrier_id(%c0)
               %old = tpu.fetch_and_add_sync %count[%n0], %subcore, %n5 : {count}, i32 -> i32
               tpu.barrier barrier_id(%c0)
               %sum = tpu.fetch_and_add_sync %count[%n0], %n0, %n5 : {count}, i32 -> i32
               tpu.barrier barrier_id(%c0)
               {_report("%sum")}"""
    sums = i32(np.full(core.shape, 100 + sum(range(SUBCORES)))).in_space("hbm")
    yield Row(
        "tpu.fetch_and_add_sync tpu.barrier",
        body,
        [],
        [sums],
        scratch=[f"%count: {count}"],
        **ON_V6E,
    )
    body = """%r = tpu.fetch_and_add_sync %S[%n1], %n3, %n0 : $S, i32 -> i32"""
    outputs = [i32(UNTOUCHED), i32(stored(2, 1, UNTOUCHED + 3)).in_space("smem")]
    yield Row("tpu.fetch_and_add_sync", body, [], outputs, case="old-value", **SUBCORE)

    # Subcore 0 fills shared memory, and each subcore reports the third element of its stripe.
    x = numbered(SUBCORES * 8)
    shared = f"memref<{x.size}xi32, #tpu.memory_space<vmem_shared>>"
    stripe = "memref<8xi32, #tpu.memory_space<vmem>>"
    ends = f"source(%A : $A) target(%shared : {shared}) target_semaphore(%filled : {DMA})"
    body = f"""{ids}
               %is_first = arith.cmpi eq, %subcore, %n0 : i32
               scf.if %is_first {{
                 tpu.enqueue_dma {ends}
                 tpu.wait_dma {ends} {{wait_target = true}}
               }}
               tpu.barrier barrier_id(%c0)
               %stripe = tpu.shared_memref_slice %shared : {shared} -> {stripe}
               %third = memref.load %stripe[%c2] : {stripe}
               {_report("%third")}"""
    inputs, outputs = [i32(x).in_space("hbm")], [i32(x[8 * subcore + 2]).in_space("hbm")]
    scratch = [f"%shared: {shared}", f"%filled: {DMA}"]
    yield Row("tpu.shared_memref_slice", body, inputs, outputs, scratch=scratch, **ON_V6E)


def rows():
    for family in _semaphores, _copies, _indirect_copies, _subcores:
        yield from family()
