"""A kernel, translated into three functions that run at different times.

| Function | It runs | Its ops |
|---|---|---|
| The host's | Once | Those before the `gpu.launch` |
| The prologue | Once for each warp of a cluster | Those that are the same in every cluster |
| The body | In every warp of the grid | The rest |

Over half of the ops that JAX writes compute a thread's indices, again and again. So taking the
prologue out of the body, and out of its loops, is what makes a large grid quick.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from mosaic_opt.core.ir import definition, erase_dead_ops, nested_ops
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.launch import RunOptions
from mosaic_opt.core.pipelines import copy_kernel, run_in_place
from mosaic_opt.dialects.gpu.convention import HostFunction
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import arith, builtin
from mosaic_opt.sim.concurrency.agent import Blocking
from mosaic_opt.sim.errors import Fault, Report, Site, raise_fault
from mosaic_opt.sim.gpu import host, ops
from mosaic_opt.sim.gpu.lanes import read_type
from mosaic_opt.sim.gpu.machine import Cluster
from mosaic_opt.sim.gpu.warp import Warp
from mosaic_opt.sim.interpreter import Interpreter, RuleSet
from mosaic_opt.sim.poison import Poison

_RULES = RuleSet(ops.RULES, host.RULES)
_SAME_IN_EVERY_CLUSTER = {
    *("gpu.thread_id", "gpu.block_dim", "gpu.grid_dim", "gpu.cluster_dim_blocks"),
    *("gpu.cluster_block_id", "gpu.dynamic_shared_memory", "builtin.unrealized_conversion_cast"),
    *("llvm.add", "llvm.mul", "llvm.and", "llvm.or", "llvm.lshr", "llvm.bitcast"),
    *("llvm.ptrtoint", "llvm.inttoptr", "llvm.getelementptr", "llvm.addrspacecast"),
    *("llvm.extractvalue", "llvm.insertvalue", "llvm.mlir.constant", "llvm.mlir.undef"),
    *("memref.view", "memref.subview", "memref.cast", "memref.reinterpret_cast"),
    *("memref.expand_shape", "memref.collapse_shape", "memref.transpose", "vector.broadcast"),
    "memref.extract_strided_metadata",
    *(name for name in _RULES if name.startswith("arith.")),
}
"""The ops that give the same in every cluster if their operands do, and that cannot fail."""


class Host:
    """A copy of a kernel with its host function evaluated. That is all that a report needs."""

    def __init__(self, kernel: Kernel, options: RunOptions) -> None:
        self._report: Report = raise_fault
        copy = _simplified(kernel)
        self.source = HostFunction(copy.module)
        self.site = Site.of(self.source.launch.operation)
        self.interpreter = Interpreter(
            copy.module,
            _RULES,
            Poison(options.track_poison, options.seed, self._pass_on),
            read_type=read_type,
            source_name=kernel.source_name,
            report=self._pass_on,
        )
        launch = self.source.launch
        _sink_vectors(self.source)
        before = list(self.source.block)[: list(self.source.block).index(launch)]
        stream = self.source.block.arguments[0]
        host_ops = [op for op in before if stream not in op.operands]
        self.given = [
            result for op in host_ops for result in op.results if _is_used_inside(result, launch)
        ]
        """The values that the kernel takes from the host."""
        self.plan, self.descriptors, self.values = host.evaluate(
            self.interpreter, self.source, host_ops, self.given
        )
        self.interpreter.observers = options.observers  # They are not to see the host's ops.

    def broken_rules(self, *, with_memory: bool = True) -> list[Fault]:
        """Returns all that the driver would refuse."""
        phrases = list(self.plan.broken_rules())
        if with_memory and (phrase := self.plan.broken_rule_of_memory()):
            phrases.append(phrase)
        faults = [Fault(f"has {phrase}", site=self.site, about=phrase) for phrase in phrases]
        for descriptor, _, site in self.descriptors:
            for phrase in descriptor.broken_rules():
                message = f"makes a TMA descriptor that has {phrase}"
                faults.append(Fault(message, site=site, about=phrase))
        return faults

    def numbers_by_rank(self, value: ir.Value) -> list[int | None]:
        """Returns an integer of the body in each block's first thread, if it needs no run."""
        needed, pending = set(), [value]
        while pending:
            source = pending.pop()
            if source in self.given or source in needed:
                continue
            op = definition(source)
            if op is None or op.operation.name not in _SAME_IN_EVERY_CLUSTER:
                return [None] * self.plan.cluster_size
            needed.add(source)
            pending += op.operands
        ops = [op.opview for op in self._body_ops if not needed.isdisjoint(op.results)]
        function = self.interpreter.excerpt(ops, self.given, [value])
        machine = host.idle_machine(self.interpreter, self.plan)
        cluster = Cluster(machine, (0, 0, 0))
        warps = (Warp(machine, cluster, block, 0) for block in cluster.blocks)
        found = (host.finish(function, warp, self.values)[0] for warp in warps)
        return [int(own.bits.flat[0]) if own.shadow is None else None for own in found]

    @cached_property
    def _body_ops(self) -> list[ir.Operation]:
        return [op for op in nested_ops(self.source.launch) if op.name in _SAME_IN_EVERY_CLUSTER]

    def begin_run(self, seed: int, report: Report) -> None:
        self._report = report
        self.interpreter.poison.reseed(seed)

    def _pass_on(self, fault: Fault) -> None:
        self._report(fault)


class Program(Host):
    """A kernel that is ready to run. All its runs share it, one after another."""

    def __init__(self, kernel: Kernel, options: RunOptions) -> None:
        super().__init__(kernel, options)
        launch = self.source.launch
        self.source.check_body()
        prologue = _hoist(launch, self.given)
        results = (result for op in prologue for result in op.results)
        captured = [value for value in (*self.given, *results) if _is_used_inside(value, launch)]
        self._prologue = self.interpreter.excerpt(prologue, self.given, captured)
        self._body = self.interpreter.excerpt(launch.body.blocks[0], captured, [])
        self.exit = Site("the kernel", list(launch.body.blocks[0])[-1].operation)
        self._captured_by_warp: dict[int, Sequence[Any]] = {}

    def run(self, warp: Warp) -> Blocking[Sequence[Any]]:
        if warp.number not in self._captured_by_warp:
            self._captured_by_warp[warp.number] = host.finish(self._prologue, warp, self.values)
        return self._body.call(warp, self._captured_by_warp[warp.number])


def _simplified(kernel: Kernel) -> Kernel:
    """Returns a copy without the ops that repeat others, cancel, or have no effect."""
    copy = copy_kernel(kernel)
    body = HostFunction(copy.module).launch.body.blocks[0]
    with ir.InsertionPoint.at_block_begin(body):  # A launch with no effect would be erased too.
        effect = ir.Operation.create("gpu.barrier")
    run_in_place(copy, "cse")
    _cancel_casts(copy.module)
    _erase_unused_loads(copy.module)
    effect.erase()
    return copy


def _is_used_inside(value: ir.Value, launch: ir.OpView) -> bool:
    function = launch.operation.parent
    return any(use.owner.operation.parent != function for use in value.uses)


def _cancel_casts(module: ir.Operation) -> None:
    """Removes the chains of casts that end at the types that they began with."""
    casts = (op for op in nested_ops(module) if op.name == "builtin.unrealized_conversion_cast")
    for last in casts:
        wanted = list(last.results.types)
        cast = definition(last.results[0]) if last.results else None
        while isinstance(cast, builtin.UnrealizedConversionCastOp) and len(cast.operands):
            sources = list(cast.operands)
            if [source.type for source in sources] == wanted:
                for result, source in zip(last.results, sources, strict=True):
                    result.replace_all_uses_with(source)
                break
            cast = definition(sources[0])
            if cast is None or list(cast.results) != sources:
                break
    erase_dead_ops(module)


def _erase_unused_loads(module: ir.Operation) -> None:
    """JAX loads the old value before each store. MLIR drops such loads, but for `ldmatrix`.

    Nothing can depend on what one reads, so it is in no race.
    """
    for op in list(nested_ops(module)):
        if op.name == "nvvm.ldmatrix" and not any(True for _ in op.result.uses):
            op.erase()


def _sink_vectors(source: HostFunction) -> None:
    """Moves the constants that are vectors into the launch. In a dump, they fit no one thread."""
    for op in list(source.block):
        if not isinstance(op, arith.ConstantOp) or not isinstance(op.result.type, ir.VectorType):
            continue
        if all(use.owner.operation.parent != source.function for use in op.result.uses):
            op.move_before(source.launch.body.blocks[0].operations[0])


def _hoist(launch: ir.OpView, given: Iterable[ir.Value]) -> list[ir.OpView]:
    """Moves the ops of the prologue in front of the launch, and returns them."""
    known, moved = set(given), []
    for op in nested_ops(launch):
        if op.name in _SAME_IN_EVERY_CLUSTER and known.issuperset(op.operands):
            op.move_before(launch)
            known.update(op.results)
            moved.append(op.opview)
    return moved
