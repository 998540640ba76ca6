"""The `gpu` dialect: where a thread is, and printing."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from mosaic_opt.core.ir import enum_case
from mosaic_opt.layout.gpu.targets import LANES
from mosaic_opt.mlir.dialects import gpu
from mosaic_opt.sim.elements import Element
from mosaic_opt.sim.errors import expect
from mosaic_opt.sim.gpu.lanes import uniform
from mosaic_opt.sim.gpu.memrefs import MemRef
from mosaic_opt.sim.gpu.warp import Warp
from mosaic_opt.sim.interpreter import Compute, Frame, Op, RuleSet
from mosaic_opt.sim.values import Value

RULES = RuleSet()

_CONVERSION = re.compile(
    r"%(?:%|(?P<flags>[-+ #0]*\d{0,3}(?:\.\d{0,3})?)(?:ll?|hh?)?(?P<kind>[diuxXofeEgG]))"
)


def _in_clusters(warp: Warp, counts: Sequence[int]) -> list[int]:
    return [count // size for count, size in zip(counts, warp.machine.plan.cluster, strict=True)]


_COORDINATES: dict[str, Callable[[Warp], Sequence[int]]] = {
    "gpu.block_dim": lambda warp: warp.machine.plan.block,
    "gpu.grid_dim": lambda warp: warp.machine.plan.grid,
    "gpu.cluster_dim_blocks": lambda warp: warp.machine.plan.cluster,
    "gpu.cluster_dim": lambda warp: _in_clusters(warp, warp.machine.plan.grid),
    "gpu.block_id": lambda warp: warp.block.id,
    "gpu.cluster_id": lambda warp: _in_clusters(warp, warp.block.id),
    "gpu.cluster_block_id": lambda warp: warp.block.place,
}


@RULES.add(*_COORDINATES)
def coordinate(op: Op) -> Compute:
    read, axis = _COORDINATES[op.name], "xyz".index(enum_case(op.view.dimension))
    return lambda frame: uniform(read(frame.agent)[axis])


def thread_coordinates(warp: Warp) -> list[Value]:
    width, height, _ = warp.machine.plan.block
    rows, x = np.divmod(np.arange(LANES, dtype=np.uint64) + warp.index * LANES, width)
    return [Value(x), Value(rows % height), Value(rows // height)]


@RULES.add("gpu.thread_id")
def thread_id(op: Op[gpu.ThreadIdOp]) -> Compute:
    axis = "xyz".index(enum_case(op.view.dimension))
    return lambda frame: thread_coordinates(frame.agent)[axis]


@RULES.add("gpu.dynamic_shared_memory")
def shared_memory(op: Op) -> Compute:
    def compute(frame: Frame[Warp]) -> MemRef:
        warp = frame.agent
        return MemRef(warp.block.shared_address, 0, [warp.machine.plan.shared_bytes], [1])

    return compute


@RULES.add("gpu.printf")
def print_line(op: Op[gpu.PrintfOp]) -> Compute:
    """Each active lane prints."""
    template, elements = op.view.format.value.removesuffix("\n"), [x.element for x in op.operands]
    count = sum(bool(found["kind"]) for found in _CONVERSION.finditer(template))
    expect(count == len(elements), f"has {len(elements)} values for {count} conversions")
    expect(all(len(type.shape) == 1 for type in op.operands), "can print only scalars")

    def format_line(values: Sequence[Value]) -> str:
        remaining = zip(elements, values, strict=True)
        return _CONVERSION.sub(
            lambda found: (
                _format(found["flags"], found["kind"], *next(remaining)) if found["kind"] else "%"
            ),
            template,
        )

    def compute(frame: Frame[Warp], *values: Value) -> None:
        for lane in frame.agent.active.numbers:
            frame.agent.log(format_line([value[lane] for value in values]))

    return compute


def _format(flags: str, kind: str, element: Element, value: Value) -> str:
    if value.shadow:
        return "undefined"
    number = element.reader(signed=kind in "di")(np.asarray(value.bits)).item()
    if element.float_type and kind in "diuxXo":
        number = int(value.bits)
    return f"%{flags}{kind}" % number  # type: ignore[no-any-return]
