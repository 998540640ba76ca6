"""How an op names the memory of another core."""

from mosaic_opt.dialects.tpu.attributes import CoreType, issuer
from mosaic_opt.sim.errors import Fault
from mosaic_opt.sim.interpreter import Op
from mosaic_opt.sim.tpu.core import Core
from mosaic_opt.sim.tpu.machine import Machine
from mosaic_opt.sim.tpu.topology import CoreId
from mosaic_opt.sim.tpu.views import TpuView
from mosaic_opt.sim.values import Value


class Addressing:
    """Finds one of an op's views on a core of some type, by default the type that runs the op.

    An id that the op lacks is the issuer's own, or 0 if the issuer has no id of that kind: a
    TensorCore that signals a SparseCore with no `core_id` reaches SparseCore 0.
    """

    def __init__(self, op: Op, core_type: CoreType | None) -> None:
        own_type = issuer(op.source)
        self._op = op
        self._type = core_type or own_type
        self._is_own_type = self._type == own_type
        self._shares_core_id = self._is_own_type or CoreType.TENSOR_CORE not in (
            own_type,
            core_type,
        )

    def find(
        self,
        core: Core,
        view: TpuView,
        device_id: Value | None = None,
        core_id: Value | None = None,
        subcore_id: Value | None = None,
    ) -> TpuView:
        """Returns the view of the same addresses on the core that the ids name."""
        if self._is_own_type and not (device_id or core_id or subcore_id):
            return view
        own = core.id
        device = self._read(device_id, default=own.device)
        core_number = self._read(core_id, default=own.core if self._shares_core_id else 0)
        subcore = self._read(subcore_id, default=own.subcore if self._is_own_type else 0)
        if self._type != CoreType.VECTOR_SUBCORE:
            subcore = 0
        id = CoreId(device, self._type, core_number, subcore)
        if id not in core.machine.topology and not _is_idle_holder(core.machine, id, view):
            raise _describe_missing_core(core.machine, id)
        return core.machine.memories.counterpart(view, id)

    def _read(self, id: Value | None, default: int) -> int:
        return default if id is None else self._op.integer(id, "an id")


def _is_idle_holder(machine: Machine, id: CoreId, view: TpuView) -> bool:
    """An operand may be in the memory of a type of core that has no part in this call.

    That is how a SparseCore's kernel starts a copy that a TensorCore's later waits for.
    """
    topology = machine.topology
    if any(peer.type == id.type for peer in topology.numbers):
        return False
    return 0 <= id.device < topology.device_count and machine.memories.is_operand(view.buffer)


def _describe_missing_core(machine: Machine, id: CoreId) -> Fault:
    topology, target = machine.topology, machine.options.target
    count = topology.device_count
    if not 0 <= id.device < count:
        there = "there is only device 0" if count == 1 else f"the devices are 0 to {count - 1}"
        return Fault(f"reaches device {id.device}, which does not exist: {there}; see --devices")
    alike = [peer for peer in topology.numbers if (peer.device, peer.type) == (id.device, id.type)]
    there = (
        f"the last that does is {max(alike).name_on_device}" if alike else "none of its type does"
    )
    subject = f"reaches {topology.on_device(id.name_on_device, id.device)}, which does not exist"
    if target:
        return Fault(f"{subject} on {target} or does not run the kernel: {there}")
    return Fault(f"{subject} or does not run the kernel: {there}; see --target")
