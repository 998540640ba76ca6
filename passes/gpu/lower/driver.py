"""Walks a kernel in program order, and has a rule write what takes the place of each op.

The old ops stay until the end, so that a rule can read the ops that gave its operands. An op of
another dialect needs a rule only if it has layouts, since it is a single thread's otherwise.
"""

from collections.abc import Sequence

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import erase_dead_ops, is_vector, nested_ops
from mosaic_opt.dialects.gpu.convention import HostFunction
from mosaic_opt.layout.gpu.registers import LayoutError
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import llvm, mosaic_gpu
from mosaic_opt.passes.gpu.lower import (  # noqa: F401  # They add their rules.
    accesses,
    barriers,
    control,
    copies,
    elementwise,
    movement,
    printing,
    reductions,
    tcgen05_mma,
    tensor_memory,
    wgmma,
)
from mosaic_opt.passes.gpu.lower.descriptors import Descriptors
from mosaic_opt.passes.gpu.lower.lowering import RULES, KernelState, Lowering, Registers, inferred
from mosaic_opt.passes.gpu.lower.threads import Threads
from mosaic_opt.passes.gpu.lower.views import VIEW_OPS, is_transformed, space_of
from mosaic_opt.passes.gpu.lower.writer import CAST, Constants, Refusal, Writer
from mosaic_opt.passes.rewrite import OpWriter

_LAYOUTS = ("in_layouts", "out_layouts")
_INFERRED = (*_LAYOUTS, "in_transforms", "out_transforms", "in_tmem_layouts", "out_tmem_layouts")
_PREFIX = "mosaic_gpu."
_NAMES_OF_MEMORY = (
    *VIEW_OPS,
    mosaic_gpu.SliceSMEMOp,
    mosaic_gpu.SliceTmemOp,
    mosaic_gpu.TmemLayoutCastOp,
)
"""These ops write nothing by themselves. The rules of their users read them."""


def lower(module: ir.Operation) -> None:
    if any(op.name.startswith(_PREFIX) for op in nested_ops(module)):
        _Driver(HostFunction(module)).run()


class _Driver:
    """Lowers one kernel."""

    def __init__(self, host: HostFunction) -> None:
        host.check_body()
        erase_dead_ops(host.launch)
        self._host = host
        self._replaced: list[ir.Operation] = []
        self._names_of_memory: list[ir.OpView] = []
        self._ops = _take_in_vectors(host)
        # Two barriers mark where constants and then the threads' numbers go, until the end.
        start = OpWriter(self._ops[0])
        self._marks = [start.create("gpu.barrier", [], [], {}) for _ in range(2)]
        constants = Constants(self._marks[0])
        prologue = Writer(self._marks[1], constants)
        self._kernel = KernelState(
            threads=Threads(host.launch, prologue),
            constants=constants,
            descriptors=Descriptors(host, prologue),
            buffers={memref: number for number, memref in host.buffers.items()},
            lower_ops=self._lower_ops,
        )

    def run(self) -> None:
        self._lower_ops(self._ops)
        self._erase_old_ops()
        self._kernel.descriptors.finish()
        for mark in self._marks:
            mark.erase()
        for op in nested_ops(self._host.function):
            if op.name.startswith(_PREFIX):
                raise OpError(op, f"'{op.name}' must be inside the gpu.launch")
            for name in _INFERRED:
                if name in op.attributes:
                    del op.attributes[name]
        erase_dead_ops(self._host.launch)
        _check_descriptors_are_made(self._host)

    def _lower_ops(self, ops: Sequence[ir.OpView]) -> None:
        for op in ops:
            try:
                self._lower(op)
            except (Refusal, LayoutError) as refusal:
                raise OpError(op, f"'{op.operation.name}' {refusal}") from None

    def _lower(self, op: ir.OpView) -> None:
        name, vectors = op.operation.name, self._kernel.vectors
        if isinstance(op, _NAMES_OF_MEMORY):
            self._names_of_memory.append(op)
        has_layouts = any(inferred(op, layouts) for layouts in _LAYOUTS)
        is_for_all = has_layouts or any(operand in vectors for operand in op.operands)
        is_ours = name.startswith(_PREFIX)
        needs_rule = is_ours or is_for_all or name in control.ALWAYS_LOWERED
        if needs_rule and name in RULES:
            results = RULES[name](op, Lowering(op, self._kernel))
            if results is not None:
                self._replaced.append(op.operation)
                for old, new in zip(op.results, results, strict=True):
                    if isinstance(new, Registers):
                        vectors[old] = new
                    elif new is not None:
                        old.replace_all_uses_with(new)
        elif (is_ours or is_for_all) and not isinstance(op, _NAMES_OF_MEMORY):
            raise Refusal(
                "cannot be lowered; run the serialized kernel, in which JAX has done that"
            )
        else:
            for region in op.regions:
                for block in region.blocks:
                    self._lower_ops(list(block))

    def _erase_old_ops(self) -> None:
        """Erases the ops that were replaced, and the names of memory that no other op uses."""
        unrelated = self._host.launch.gridSizeX
        for op in self._replaced:
            for position in range(len(op.operands)):
                op.operands[position] = unrelated
        for name in reversed(self._names_of_memory):
            if user := next((use.owner for use in name.result.uses), None):
                self._keep(name, user)
            else:
                name.erase()
        for op in self._replaced:
            for result in op.results:
                if user := next((use.owner for use in result.uses), None):
                    raise OpError(
                        user, f"'{user.operation.name}' cannot be lowered for {result.type}"
                    )
        for op in self._replaced:
            op.erase()

    def _keep(self, op: ir.OpView, user: ir.OpView) -> None:
        name = user.operation.name
        if is_transformed(op.result):
            raise OpError(user, f"'{name}' cannot be lowered for a buffer with tiles or a swizzle")
        if space_of(op.result) is None or isinstance(op, mosaic_gpu.GetClusterRefOp):
            raise OpError(user, f"'{name}' cannot be lowered for {op.result.type}")
        if isinstance(op, mosaic_gpu.WithTransformsOp):
            op.result.replace_all_uses_with(op.ref)
            op.erase()
        elif isinstance(op, mosaic_gpu.SliceSMEMOp):
            op.result.replace_all_uses_with(control.plain_slice(op, Lowering(op, self._kernel)))
            op.erase()


def _take_in_vectors(host: HostFunction) -> list[ir.OpView]:
    """Moves the constants that are vectors into the launch, and returns the ops of its body."""
    body = host.launch.body.blocks[0]
    for op in list(host.block):
        if op.operation.name == "arith.constant" and is_vector(op.result):
            op.move_before(body.operations[0])
    return list(body)


def _check_descriptors_are_made(host: HostFunction) -> None:
    """Inline code makes its own copies, but JAX adds their descriptors only after the dump."""
    for op in nested_ops(host.launch):
        type = op.operands[0].type if len(op.operands) == 1 else None
        if op.name == CAST and isinstance(type, llvm.ArrayType) and not type.size:
            user = next(use.owner for use in op.result.uses)
            problem = "uses a TMA descriptor that the dump does not have, as inline code does"
            raise OpError(user, f"'{user.operation.name}' {problem}; run the serialized kernel")
