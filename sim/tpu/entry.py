"""What devices may assume of each other when a kernel starts.

Until the kernel has started on a device, its memory may be in other use. So the start counts as a
write of all that memory, which a remote copy can race with. libtpu prevents that race by an *entry
barrier*, at which the devices meet first, unless the kernel takes the barrier semaphore or its call
says to skip that.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from mosaic_opt.core.ir import nested_ops
from mosaic_opt.dialects.tpu.convention import FAR_SPACES
from mosaic_opt.mlir import ir
from mosaic_opt.sim.concurrency.agent import FIRST_TIME, Epoch
from mosaic_opt.sim.concurrency.races import Access, State
from mosaic_opt.sim.concurrency.scheduler import Scheduler
from mosaic_opt.sim.errors import Moment, Note, Report, Site
from mosaic_opt.sim.tpu.memories import RaceCheck, Resident
from mosaic_opt.sim.tpu.topology import Topology

_REMOTE_OPS = ("tpu.enqueue_dma", "tpu.enqueue_indirect_dma", "tpu.fetch_and_add_sync")
"""The ops that can reach the private memory of another core."""


def plan_race_check(
    module: ir.Operation,
    functions: Sequence[ir.Operation],
    topology: Topology,
    scheduler: Scheduler,
    report: Report,
    *,
    has_entry_barrier: bool | None,
) -> RaceCheck:
    """Says how to watch a call of these functions for races.

    If it is not known whether there is an entry barrier, HBM counts as ready and the rest does not.
    """
    has_peers = len(topology) > 1
    if has_entry_barrier is None and has_peers and _contains(functions, ["tpu.sem_barrier"]):
        has_entry_barrier = False
    site = Site.of(functions[0])

    def explain(device: int) -> Iterator[Note]:
        yield site, f"the kernel may not have started on device {device}, whose memory is in use"
        remedy = "put a barrier with that device before the copy"
        if has_entry_barrier is None:
            remedy += ", or give --entry-barrier if its call leaves that to libtpu"
        yield None, remedy

    first_epochs: dict[int, list[Epoch]] = defaultdict(list)
    for id, number in topology.numbers.items():
        first_epochs[id.device].append((number, FIRST_TIME))
    starts = {
        device: Access(
            Moment(site), writes=True, has_data=False, ends=epochs, explain=partial(explain, device)
        )
        for device, epochs in first_epochs.items()
    }

    def first_state(resident: Resident) -> State:
        is_ready = has_entry_barrier
        if is_ready is None:
            is_ready = resident.allocation.space in FAR_SPACES
        if is_ready or resident.id.device not in starts:
            return ()
        return (starts[resident.id.device],)

    return RaceCheck(
        running_agent=scheduler.running_agent,
        report=report,
        first_state=first_state,
        has_remote_ops=has_peers and _contains([module], _REMOTE_OPS),
    )


def _contains(roots: Sequence[ir.Operation], names: Sequence[str]) -> bool:
    return any(op.name in names for root in roots for op in nested_ops(root))
