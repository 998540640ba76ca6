"""Evaluates a kernel's host function, once, with a made-up address for each buffer."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mosaic_opt.core.launch import RunOptions
from mosaic_opt.dialects.gpu import host_calls
from mosaic_opt.dialects.gpu.convention import MAX_BUFFERS, HostFunction, base_and_offset
from mosaic_opt.layout.gpu.launch import CHUNK, Descriptor, LaunchPlan, Triple, Windows
from mosaic_opt.layout.gpu.targets import LANES
from mosaic_opt.mlir import ir
from mosaic_opt.sim.concurrency.scheduler import Scheduler
from mosaic_opt.sim.concurrency.search import Schedule
from mosaic_opt.sim.errors import Fault, Site, expect, raise_fault
from mosaic_opt.sim.gpu import access
from mosaic_opt.sim.gpu.lanes import from_bytes, uniform
from mosaic_opt.sim.gpu.machine import Cluster, Machine
from mosaic_opt.sim.gpu.memory import BUFFER_SHIFT, TABLE_WINDOW, Memory, buffer_address
from mosaic_opt.sim.gpu.ptx.instruction import signed
from mosaic_opt.sim.gpu.warp import Warp
from mosaic_opt.sim.interpreter import Compute, Frame, Function, Interpreter, Op, RuleSet
from mosaic_opt.sim.values import Value

RULES = RuleSet()

_ONE_WARP = LaunchPlan(
    grid=(1, 1, 1), cluster=(1, 1, 1), block=(LANES, 1, 1), shared_bytes=0, descriptors=()
)
_MAX_ARRAY = 64
"""No array that describes a tensor is read beyond this. A longer one breaks a rule anyway."""
_OPERAND_COUNTS = {host_calls.TILED: 8, host_calls.IM2COL: 12}


class MadeDescriptor(NamedTuple):
    """A descriptor, with its own address and the call that made it."""

    descriptor: Descriptor
    address: int
    site: Site


class _Host(Warp):
    """The CPU's thread, in every lane of a warp, so that its values suit the kernel's warps."""

    def __init__(self, machine: Machine) -> None:
        cluster = Cluster(machine, (0, 0, 0))
        super().__init__(machine, cluster, cluster.blocks[0], 0)
        self.name = ""
        self.descriptors: list[MadeDescriptor] = []

    def read_array(self, address: Value, count: int, width: int) -> tuple[int, ...]:
        size = min(count, _MAX_ARRAY) * width // 8
        if size <= 0:
            return ()
        data = access.load(self, address, access.Space.GENERIC, size, width // 8)
        words = self.machine.poison.require(from_bytes(data, width)[0], "a descriptor's size")
        return tuple(signed(word, width) for word in words.tolist())


@RULES.add("func.call")
def make_descriptor(op: Op) -> Compute:
    name = host_calls.callee(op.source) or ""
    expect(name in _OPERAND_COUNTS, f"calls {name}, which cannot be simulated")
    expect(len(op.operands) == _OPERAND_COUNTS[name], f"must pass {_OPERAND_COUNTS[name]} operands")

    def compute(frame: Frame[Any], *operands: Value) -> None:
        host = frame.agent
        expect(isinstance(host, _Host), "makes a descriptor, which only the host function can")
        numbers = [signed(host.number_in(operand, "an operand"), 64) for operand in operands]
        address, base, stated_type, rank, _, _, swizzle = numbers[:7]
        sizes, strides = (host.read_array(array, rank, 64) for array in operands[4:6])
        windows = None
        if name == host_calls.TILED:
            box = host.read_array(operands[7], rank, 64)
        else:
            lower, upper, steps = (host.read_array(operands[n], rank - 2, 32) for n in (7, 8, 11))
            box, windows = (numbers[10], numbers[9]), Windows(lower, upper, steps)
        code = host_calls.type_code(op.source, stated_type)
        expect(
            0 <= code < len(host_calls.TMA_TYPES), f"has the type {code}, which is no known code"
        )
        type = host_calls.TMA_TYPES[code]
        if type.width < 8 and sizes:  # Such elements are moved as whole bytes.
            count = 8 // type.width
            sizes, box = ((*shape[:-1], shape[-1] // count) for shape in (sizes, box))
            strides = (*(stride // count for stride in strides[:-1]), strides[-1])
        buffer = ((base + buffer_address(0) // 2) >> BUFFER_SHIFT) - 1
        expect(0 <= buffer < MAX_BUFFERS, "makes a descriptor whose base is in no buffer")
        descriptor = Descriptor(
            position=base_and_offset(op.source.operands[0])[1],
            buffer=buffer,
            start=base - buffer_address(buffer),
            type=type.name,
            element_bytes=max(type.width // 8, 1),
            sizes=sizes,
            strides=strides,
            box=box,
            swizzle=swizzle or CHUNK,
            windows=windows,
        )
        host.descriptors.append(MadeDescriptor(descriptor, address, op.site))

    return compute


def finish(function: Function, warp: Warp, arguments: Sequence[Any]) -> Sequence[Any]:
    """Runs ops that cannot wait, and returns their results."""
    try:
        next(function.call(warp, arguments))
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]
    raise Fault("waits, which it cannot do here", site=warp.site)


def idle_machine(interpreter: Interpreter, plan: LaunchPlan) -> Machine:
    """Returns a machine with no buffers, for ops that run outside any schedule."""
    return Machine(
        plan=plan,
        options=RunOptions(check_races=False),
        poison=interpreter.poison,
        scheduler=Scheduler(Schedule()),
        report=raise_fault,
        local_bytes=interpreter.allocated_bytes,
    )


class Evaluated(NamedTuple):
    """What a host function sets up, and the values that it leaves for the kernel."""

    plan: LaunchPlan
    descriptors: list[MadeDescriptor]
    values: Sequence[Any]


def evaluate(
    interpreter: Interpreter,
    host: HostFunction,
    ops: Sequence[ir.OpView],
    wanted: Sequence[ir.Value],
) -> Evaluated:
    """Runs the host's ops, and returns the `wanted` values beside the plan."""
    launch, table = host.launch, host.block.arguments[1]
    cluster = [launch.clusterSizeX, launch.clusterSizeY, launch.clusterSizeZ]
    sizes = [launch.gridSizeX, launch.gridSizeY, launch.gridSizeZ, *cluster]
    sizes += [
        launch.blockSizeX,
        launch.blockSizeY,
        launch.blockSizeZ,
        launch.dynamicSharedMemorySize,
    ]
    stated = [size for size in sizes if size is not None]
    function = interpreter.excerpt(ops, [table], [*stated, *wanted])

    pointers = np.array([buffer_address(number) for number in range(MAX_BUFFERS)], np.uint64)
    memory = Memory("the table of buffers", pointers.nbytes, contents=pointers.view(np.uint8))
    machine = idle_machine(interpreter, _ONE_WARP)
    machine.buffers[TABLE_WINDOW >> BUFFER_SHIFT] = memory
    thread = _Host(machine)
    values = finish(function, thread, [uniform(TABLE_WINDOW)])
    given = (signed(thread.number_in(value, "a size"), 8 * value.bits.itemsize) for value in values)
    *numbers, shared_bytes = (None if size is None else next(given) for size in sizes)

    def triple(first: int) -> Triple:
        x, y, z = (1 if number is None else number for number in numbers[first : first + 3])
        return x, y, z

    plan = LaunchPlan(
        grid=triple(0),
        cluster=triple(3),
        block=triple(6),
        shared_bytes=shared_bytes or 0,
        descriptors=tuple(made.descriptor for made in thread.descriptors),
    )
    return Evaluated(plan, thread.descriptors, values[len(stated) :])
