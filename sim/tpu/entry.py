"""What devices may assume of each other when a kernel starts.

Until the kernel has started on a device, its memory may be in other use. libtpu makes the devices
meet first, unless the kernel takes the barrier semaphore or its call says to skip that.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from mosaic_opt.core.ir import nested_ops
from mosaic_opt.dialects.tpu.convention import FAR_SPACES
from mosaic_opt.mlir import ir
from mosaic_opt.sim.concurrency.races import Access, State
from mosaic_opt.sim.errors import Moment, Note, Site
from mosaic_opt.sim.tpu.machine import Machine, Resident

_REMOTE = ("tpu.enqueue_dma", "tpu.enqueue_indirect_dma", "tpu.fetch_and_add_sync")


def watch_for_races(
    machine: Machine, module: ir.Operation, kernels: Sequence[ir.Operation]
) -> None:
    """The start counts as a write of all memory. If the call is unknown, HBM is let off."""
    names = {op.name for op in nested_ops(module)} if len(machine.cores) > 1 else set()
    meets, site = machine.settings.entry_barrier, Site.of(kernels[0])
    own_ops = (op for each in kernels for op in nested_ops(each))
    if meets is None and names and any(op.name == "tpu.sem_barrier" for op in own_ops):
        meets = False

    def explain(device: int) -> Iterator[Note]:
        yield site, f"the kernel may not have started on device {device}, whose memory is in use"
        flag = ", or give --entry-barrier if its call leaves that to libtpu" * (meets is None)
        yield None, f"put a barrier with that device before the copy{flag}"

    ends = defaultdict(list)
    for core in machine.cores.values():
        ends[core.id.device].append(core.now())
    starts = {
        device: Access(Moment(site), True, own, None, partial(explain, device))
        for device, own in ends.items()
    }

    def first_state(resident: Resident) -> State:
        is_ready = meets or (meets is None and resident.allocation.space in FAR_SPACES)
        return () if is_ready or resident.id.device not in starts else (starts[resident.id.device],)

    machine.watch_for_races(first_state, not names.isdisjoint(_REMOTE))
