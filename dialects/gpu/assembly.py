"""Gives the PTX of any op that stands for an instruction.

JAX writes the same instruction as inline assembly in one release, and as an `nvvm` op or an
intrinsic in another. Here they all become one form, so that each instruction has one meaning:

    nvvm.mbarrier.init %barrier, %count, predicate = %p    @$2 mbarrier.init.shared.b64 [$0], $1;

As in inline assembly, `$n` counts the results first, and then the operands.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from mosaic_opt.core.ir import enum_case
from mosaic_opt.dialects.gpu import ptx
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import llvm


class Assembly(NamedTuple):
    """An op's instructions, and the registers that they name."""

    statements: tuple[ptx.Statement, ...]
    result_types: list[ir.Type]
    """The types of the first registers. An op gives several as one struct."""
    operand_registers: list[int]
    """The register of each operand. One that is tied to a result starts in that result's."""


def read_assembly(op: ir.OpView) -> Assembly | None:
    """Returns an op's PTX, or None if it has none that we know. Raises `PtxError`."""
    types = [type for type in op.results.types if not isinstance(type, llvm.VoidType)]
    if len(types) == 1 and isinstance(types[0], llvm.StructType):
        types = types[0].body
    registers = list(range(len(types), len(types) + len(op.operands)))
    if isinstance(op, llvm.InlineAsmOp):
        constraints = op.constraints.value.split(",")
        inputs = [text for text in constraints if text and not text.startswith(("=", "~"))]
        if len(inputs) != len(registers):
            raise ptx.PtxError(op.constraints.value)
        for number, text in enumerate(inputs):
            if text.isdecimal() and int(text) < len(types):
                registers[number] = int(text)
        return Assembly(ptx.parse(op.asm_string.value), types, registers)
    write = _WRITERS.get(op.operation.name)
    text = write and write(op, _Names(op, len(types)))
    if not text:
        return None
    if (predicate := getattr(op, "predicate", None)) is not None:
        text = f"@{_Names(op, len(types))(predicate)} {text}"
    return Assembly(ptx.parse(text), types, registers)


class _Names:
    """Names an op's operands as registers."""

    def __init__(self, op: ir.OpView, result_count: int) -> None:
        self._numbers = {value: number for number, value in enumerate(op.operands, result_count)}
        self.results = "{" + ", ".join(f"${number}" for number in range(result_count)) + "}"
        self.result = "$0" if result_count else "_"

    def __call__(self, value: ir.Value) -> str:
        return f"${self._numbers[value]}"

    def list(self, values: Iterable[ir.Value]) -> str:
        return "{" + ", ".join(map(self, values)) + "}"

    def optional(self, *values: ir.Value | None) -> str:
        """Returns the further operands that are present, each after a comma."""
        return "".join(f", {self(value)}" for value in values if value is not None)


_Writer = Callable[[Any, _Names], str | None]
_WRITERS: dict[str, _Writer] = {}
_SPACES = {1: ".global", 3: ".shared::cta", 7: ".shared::cluster"}


def _writes(*names: str) -> Callable[[_Writer], _Writer]:
    def register(writer: _Writer) -> _Writer:
        _WRITERS.update(dict.fromkeys(names, writer))
        return writer

    return register


def space_modifier(pointer: ir.Value) -> str:
    """Returns how an opcode names a pointer's address space. A generic one has no name."""
    return _SPACES.get(llvm.PointerType(pointer.type).address_space, "")


def _group(op: Any) -> str:
    is_pair = op.group is not None and enum_case(op.group) == "cta_2"
    return ".cta_group::2" if is_pair else ".cta_group::1"


def _order(op: Any) -> str:
    return ".relaxed" if op.relaxed.value else ""


for _name, _text in {
    "gpu.barrier": "bar.sync 0",
    "nvvm.barrier0": "bar.sync 0",
    "nvvm.bar.warp.sync": "bar.warp.sync $0",
    "nvvm.cluster.arrive": "barrier.cluster.arrive",
    "nvvm.cluster.arrive.relaxed": "barrier.cluster.arrive.relaxed",
    "nvvm.cluster.wait": "barrier.cluster.wait",
    "nvvm.cp.async.bulk.commit.group": "cp.async.bulk.commit_group",
    "nvvm.cp.async.commit.group": "cp.async.commit_group",
    "nvvm.elect.sync": "elect.sync $0",
    "nvvm.fence.mbarrier.init": "fence.mbarrier_init.release.cluster",
    "nvvm.mapa": "mapa.shared::cluster.u32 $0, $1, $2",
    "nvvm.nanosleep": "nanosleep.u32 $0",
    "nvvm.prefetch": "prefetch [$0]",
    "nvvm.cp.async.bulk.tensor.prefetch": "prefetch [$0]",
    "nvvm.wgmma.commit.group.sync.aligned": "wgmma.commit_group.sync.aligned",
    "nvvm.wgmma.fence.aligned": "wgmma.fence.sync.aligned",
}.items():
    _writes(_name)(lambda op, name, text=_text: text)  # type: ignore[misc]


# Barriers and fences.


@_writes("nvvm.mbarrier.init")
def _initialize(op: Any, name: _Names) -> str:
    return f"mbarrier.init{space_modifier(op.addr)}.b64 [$0], $1"


@_writes("nvvm.mbarrier.arrive")
def _arrive(op: Any, name: _Names) -> str:
    operands = f"{name.result}, [{name(op.addr)}]{name.optional(op.count)}"
    return f"mbarrier.arrive{_order(op)}{space_modifier(op.addr)}.b64 {operands}"


@_writes("nvvm.mbarrier.arrive.nocomplete")
def _arrive_early(op: Any, name: _Names) -> str:
    return f"mbarrier.arrive.noComplete{space_modifier(op.addr)}.b64 $0, [$1], $2"


@_writes("nvvm.mbarrier.arrive.expect_tx")
def _arrive_expecting(op: Any, name: _Names) -> str:
    operands = f"{name.result}, [{name(op.addr)}], {name(op.txcount)}"
    return f"mbarrier.arrive.expect_tx{_order(op)}{space_modifier(op.addr)}.b64 {operands}"


@_writes("nvvm.mbarrier.try_wait.parity")
def _wait(op: Any, name: _Names) -> str:
    """This op loops until `try_wait` passes, which no one instruction does. The opcode is ours."""
    return f"mbarrier.wait.parity{space_modifier(op.addr)}.b64 [$0], $1"


@_writes("nvvm.mbarrier.test.wait")
def _test(op: Any, name: _Names) -> str:
    parity = ".parity" if op.stateOrPhase.type.width == 32 else ""
    return f"mbarrier.test_wait{parity}{_order(op)}{space_modifier(op.addr)}.b64 $0, [$1], $2"


@_writes("nvvm.fence.proxy")
def _proxy_fence(op: Any, name: _Names) -> str:
    space = "" if op.space is None else f"::{enum_case(op.space)}"
    return f"fence.proxy.{enum_case(op.kind)}{space}"


@_writes("nvvm.setmaxregister")
def _set_registers(op: Any, name: _Names) -> str:
    return f"setmaxnreg.{enum_case(op.action)[:3]}.sync.aligned.u32 {op.regCount.value}"


# Copies.


@_writes("nvvm.cp.async.shared.global")
def _copy(op: Any, name: _Names) -> str:
    operands = f"[{name(op.dst)}], [{name(op.src)}], {op.size.value}{name.optional(op.cpSize)}"
    return f"cp.async.{enum_case(op.modifier)}.shared.global {operands}"


@_writes("nvvm.cp.async.wait.group")
def _wait_for_copies(op: Any, name: _Names) -> str:
    return f"cp.async.wait_group {op.n.value}"


@_writes("nvvm.cp.async.mbarrier.arrive")
def _arrive_after_copies(op: Any, name: _Names) -> str:
    keeps_count = ".noinc" if op.noinc.value else ""
    return f"cp.async.mbarrier.arrive{keeps_count}{space_modifier(op.addr)}.b64 [$0]"


@_writes("nvvm.cp.async.bulk.wait_group")
def _wait_for_bulk_copies(op: Any, name: _Names) -> str:
    return f"cp.async.bulk.wait_group{'.read' if op.read else ''} {op.group.value}"


def _mode(op: Any) -> str:
    return f".{enum_case(op.mode).replace('tile_', 'tile::')}"


@_writes("nvvm.cp.async.bulk.tensor.shared.cluster.global")
def _load_tensor(op: Any, name: _Names) -> str:
    tensor = f"[{name(op.tmaDescriptor)}, {name.list(op.coordinates)}]"
    operands = f"[{name(op.dstMem)}], {tensor}, [{name(op.mbar)}]"
    if len(op.im2colOffsets):
        operands += f", {name.list(op.im2colOffsets)}"
    rank = 2 if "gather" in _mode(op) else len(op.coordinates)
    words = f"{rank}d.shared::cluster.global{_mode(op)}.mbarrier::complete_tx::bytes{_group(op)}"
    if op.multicastMask is not None:
        words += ".multicast::cluster"
    return f"cp.async.bulk.tensor.{words} {operands}{name.optional(op.multicastMask)}"


@_writes("nvvm.cp.async.bulk.tensor.global.shared.cta", "nvvm.cp.async.bulk.tensor.reduce")
def _store_tensor(op: Any, name: _Names) -> str:
    operands = f"[{name(op.tmaDescriptor)}, {name.list(op.coordinates)}], [{name(op.srcMem)}]"
    rank = 2 if "scatter" in _mode(op) else len(op.coordinates)
    words = f"async.bulk.tensor.{rank}d.global.shared::cta{_mode(op)}.bulk_group"
    if hasattr(op, "redKind"):
        return f"cp.reduce.{words}.{enum_case(op.redKind)} {operands}"
    return f"cp.{words} {operands}"


# Work of a whole warp.


@_writes("nvvm.shfl.sync")
def _shuffle(op: Any, name: _Names) -> str | None:
    if op.return_value_and_is_valid:
        return None
    return f"shfl.sync.{enum_case(op.kind)}.b32 $0, $2, $3, $4, $1"


@_writes("nvvm.vote.sync")
def _vote(op: Any, name: _Names) -> str:
    kind = enum_case(op.kind)
    return f"vote.sync.{kind}.{'b32' if kind == 'ballot' else 'pred'} $0, $2, $1"


@_writes("nvvm.redux.sync")
def _reduce(op: Any, name: _Names) -> str:
    kind = enum_case(op.kind)
    type = {"u": "u32", "f": "f32"}.get(kind[0], "s32")
    flags = (".abs" if op.abs.value else "") + (".NaN" if op.nan.value else "")
    return f"redux.sync.{kind.lstrip('uf')}{flags}.{type} $0, $1, $2"


def _matrix_form(op: Any, count: int) -> str | None:
    if op.shape != ir.Attribute.parse("#nvvm.ld_st_matrix_shape<m = 8, n = 8>", op.context):
        return None
    transpose = ".trans" if enum_case(op.layout) == "col" else ""
    return f"sync.aligned.m8n8.x{count}{transpose}{space_modifier(op.ptr)}.{enum_case(op.eltType)}"


@_writes("nvvm.ldmatrix")
def _load_matrices(op: Any, name: _Names) -> str | None:
    form = _matrix_form(op, op.num.value)
    return form and f"ldmatrix.{form} {name.results}, [{name(op.ptr)}]"


@_writes("nvvm.stmatrix")
def _store_matrices(op: Any, name: _Names) -> str | None:
    form = _matrix_form(op, len(op.sources))
    return form and f"stmatrix.{form} [{name(op.ptr)}], {name.list(op.sources)}"


# Tensor cores.


@_writes("nvvm.wgmma.wait.group.sync.aligned")
def _wait_for_wgmma(op: Any, name: _Names) -> str:
    return f"wgmma.wait_group.sync.aligned {op.group.value}"


@_writes("nvvm.tcgen05.alloc")
def _allocate(op: Any, name: _Names) -> str:
    return f"tcgen05.alloc{_group(op)}.sync.aligned{space_modifier(op.addr)}.b32 [$0], $1"


@_writes("nvvm.tcgen05.dealloc")
def _free(op: Any, name: _Names) -> str:
    return f"tcgen05.dealloc{_group(op)}.sync.aligned.b32 $0, $1"


@_writes("nvvm.tcgen05.relinquish_alloc_permit")
def _relinquish(op: Any, name: _Names) -> str:
    return f"tcgen05.relinquish_alloc_permit{_group(op)}.sync.aligned"


ONE_CELL_A_LANE = "#nvvm.tcgen05_ldst_shape<shape_32x32b>"
LOAD_OF_ONE_CELL = "tcgen05.ld.sync.aligned.32x32b.x1.b32 {$0}, [$1];"


@_writes("nvvm.tcgen05.ld")
def _load_cell(op: Any, name: _Names) -> str | None:
    """JAX uses this op only to print tensor memory, one register at a time."""
    is_one_register = isinstance(op.res.type, ir.IntegerType)
    if (
        op.shape != ir.Attribute.parse(ONE_CELL_A_LANE, op.context)
        or op.pack
        or not is_one_register
    ):
        return None
    return LOAD_OF_ONE_CELL


@_writes("nvvm.tcgen05.fence")
def _tensor_fence(op: Any, name: _Names) -> str:
    return f"tcgen05.fence::{enum_case(op.kind)}_thread_sync"


@_writes("nvvm.tcgen05.wait")
def _tensor_wait(op: Any, name: _Names) -> str:
    return f"tcgen05.wait::{'ld' if enum_case(op.kind) == 'load' else 'st'}.sync.aligned"


@_writes("nvvm.tcgen05.cp")
def _copy_to_tensor_memory(op: Any, name: _Names) -> str | None:
    if op.srcFormat is not None:
        return None
    copies = enum_case(op.multicast).replace("warpx2_", "warpx2::")
    form = enum_case(op.shape).removeprefix("shape_") + ("" if copies == "none" else f".{copies}")
    return f"tcgen05.cp{_group(op)}.{form} [$0], $1"


def commit_text(*, is_for_a_pair: bool, is_multicast: bool) -> str:
    """Returns a `tcgen05.commit` whose operands are the barrier, and then any mask."""
    words = f"cta_group::{2 if is_for_a_pair else 1}.mbarrier::arrive::one.shared::cluster"
    rest = ".multicast::cluster.b64 [$0], $1" if is_multicast else ".b64 [$0]"
    return f"tcgen05.commit.{words}{rest};"


def commit_text_of_intrinsic(name: str) -> str | None:
    """Returns the instruction of an intrinsic, if that is a plain `tcgen05.commit`."""
    words = set(name.removeprefix("llvm.nvvm.tcgen05.commit.").split("."))
    if not words <= {"shared", "mc", "cg1", "cg2"}:
        return None
    return commit_text(is_for_a_pair="cg2" in words, is_multicast="mc" in words)


@_writes("nvvm.tcgen05.commit")
def _commit(op: Any, name: _Names) -> str:
    is_multicast = op.multicastMask is not None
    return commit_text(is_for_a_pair=_group(op).endswith("2"), is_multicast=is_multicast)


@_writes("llvm.call_intrinsic")
def _intrinsic(op: Any, name: _Names) -> str | None:
    return commit_text_of_intrinsic(op.intrin.value)


OP_NAMES = ("llvm.inline_asm", *_WRITERS)
"""The ops for which `read_assembly` may have an answer."""
