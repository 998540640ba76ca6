"""Splits the asynchronous copies that a target cannot do into a load and a store."""

from mosaic_opt.core.ir import functions, nested_ops
from mosaic_opt.dialects.triton.encodings import fields_of, pointee_bytes, tensor_of
from mosaic_opt.layout.triton.cards import Architecture
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tt, ttg
from mosaic_opt.passes.rewrite import OpWriter, integer_attribute
from mosaic_opt.passes.triton.accesses import addresses_of, bytes_at_once
from mosaic_opt.passes.triton.allocation import reading_encodings
from mosaic_opt.passes.triton.axis_facts import AxisAnalysis
from mosaic_opt.passes.triton.loops import erase_unused

LEAST_COPY_BYTES = 4


def _bytes_copied(op: ttg.AsyncCopyGlobalToLocalOp, analysis: AxisAnalysis) -> int:
    """Neighbours in global memory must be neighbours in the buffer too."""
    size, fields = pointee_bytes(op.src), fields_of(tensor_of(op.dst).encoding)
    width = max(bytes_at_once(op, analysis), size * op.contiguity.value)
    if "order" in fields and fields["order"][0] != addresses_of(op, analysis).dim:
        return size
    return min(width, size * fields["vec"]) if fields.get("maxPhase", 1) > 1 else width


def _erase_with_token(op: ir.OpView) -> None:
    op.result.replace_all_uses_with(OpWriter(op).op("ub.poison", op.result.type))
    op.erase()


def _split(op: ttg.AsyncCopyGlobalToLocalOp) -> None:
    pointers, other = ir.RankedTensorType(op.src.type), op.other
    with ir.InsertionPoint(op), op.location:
        if op.mask is not None and other is None:
            element = tensor_of(op.dst).element_type
            type = ir.RankedTensorType.get(pointers.shape, element, pointers.encoding)
            other = tt.SplatOp(type, OpWriter(op).constant(element, 0)).result
        flags = {"cache": op.cache, "evict": op.evict, "isVolatile": op.isVolatile}
        ttg.LocalStoreOp(tt.LoadOp(op.src, mask=op.mask, other=other, **flags).result, op.dst)
    for commit in dict.fromkeys(use.owner.opview for use in op.result.uses):
        if isinstance(commit, ttg.AsyncCommitGroupOp):
            tokens = [token for token in commit.tokens if token != op.result]
            new = OpWriter(commit).op("ttg.async_commit_group", commit.result.type, *tokens)
            commit.result.replace_all_uses_with(new)
            commit.erase()
    _erase_with_token(op)


def _erase_waits(function: ir.Operation) -> None:
    for op in (op.opview for op in nested_ops(function)):
        if isinstance(op, ttg.AsyncCommitGroupOp | ttg.AsyncWaitOp):
            _erase_with_token(op)
        elif isinstance(op, ttg.LocalLoadOp) and op.token is not None:
            op.result.replace_all_uses_with(
                OpWriter(op).op("ttg.local_load", op.result.type, op.src)
            )
            op.erase()


def split_copies(module: ir.Operation, target: Architecture) -> None:
    if not any(op.name.startswith("ttg.async_") for op in nested_ops(module)):
        return
    analysis, plans = AxisAnalysis(module), []
    for function in functions(module).values():
        plans.append((function, copies := list[ttg.AsyncCopyGlobalToLocalOp]()))
        for op in (op.opview for op in nested_ops(function)):
            with reading_encodings(op):
                if isinstance(op, ttg.AsyncCopyGlobalToLocalOp) and (
                    not target.has_ampere_features or _bytes_copied(op, analysis) < LEAST_COPY_BYTES
                ):
                    copies.append(op)
    for function, copies in plans:
        for copy in copies:
            _split(copy)
        if not target.has_ampere_features:
            _erase_waits(function)
        for wait in nested_ops(function) if copies else ():
            if wait.name == "ttg.async_wait":
                wait.attributes["num"] = integer_attribute(0, 32)
        if copies or not target.has_ampere_features:
            erase_unused(function)
