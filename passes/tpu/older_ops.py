"""Rewrites newer ops into older ones with the same meaning, for a JAX release that lacks them.

A *feature* is what a release may lack: an op (`tpu.reduce`), an attribute of one
(`tpu.vector_store add`), or one of the uses of an op that `dialects.tpu.idioms` lists. Each starts
with the name of its op.
"""

from collections.abc import Callable

from mosaic_opt.core.ir import SEGMENTS, element_type, functions, nested_ops, shape_of
from mosaic_opt.dialects.tpu import idioms
from mosaic_opt.dialects.tpu.attributes import CoreType, is_compressed, issuer
from mosaic_opt.dialects.tpu.types import WORD_BITS, bitwidth
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu, vector
from mosaic_opt.passes.rewrite import (
    Replacement,
    Rule,
    RuleSet,
    apply_rules,
    integer_type,
    type_like,
    vector_type,
)
from mosaic_opt.passes.tpu.contractions import right_is_transposed
from mosaic_opt.passes.tpu.legalize import (
    composite,
    convolution,
    expansions,
    float_bits,
    matmul,
    upstream,
)
from mosaic_opt.passes.tpu.legalize.writer import TpuWriter
from mosaic_opt.passes.tpu.queries import iota_dimensions, rounding_mode, without_layouts
from mosaic_opt.passes.tpu.reductions import combiner, neutral_number, reduction_kind

Knows = Callable[[str], bool]
"""Says whether the release has a feature, or an attribute as MLIR prints it."""

_FIRST_WITH_NAMED_KERNELS = (0, 10, 1)
"""Earlier releases call the kernel's function `main`."""
_FIRST_WITH_NARROW_SEARCHES = (0, 11, 1)
"""Earlier releases verify a `tpu.reduce_index` of any type, but emit only `f32` to `i32`."""

_ROUNDING_IN_ARITH = {
    "tpu.extf": None,
    "tpu.truncf": "to_nearest_even",
    "tpu.sitofp": "to_nearest_even",
    "tpu.uitofp": "to_nearest_even",
    "tpu.fptosi": "towards_zero",
    "tpu.fptoui": "towards_zero",
}
"""For each conversion, how the `arith` op of the same name rounds."""
_VECTOR_KINDS = {
    "arith.addf": vector.CombiningKind.ADD,
    "arith.addi": vector.CombiningKind.ADD,
    "arith.maximumf": vector.CombiningKind.MAXIMUMF,
    "arith.minimumf": vector.CombiningKind.MINIMUMF,
    "arith.maxsi": vector.CombiningKind.MAXSI,
    "arith.minsi": vector.CombiningKind.MINSI,
    "arith.maxui": vector.CombiningKind.MAXUI,
    "arith.minui": vector.CombiningKind.MINUI,
}
"""The `vector` dialect's kind for each combiner that a `tpu.reduce` can have."""


def _convert_in_arith(op: ir.OpView, w: TpuWriter) -> Replacement:
    (value,) = op.operands
    if any(isinstance(element_type(side), tpu.Float8EXMYType) for side in (value, op.result)):
        return None
    if rounding_mode(op) != _ROUNDING_IN_ARITH[op.name]:
        if not isinstance(op, tpu.FPToSIOp | tpu.FPToUIOp):
            return None
        value = w.same("math.roundeven", value)
    return w.op(op.name.replace("tpu.", "arith."), op.result.type, value)


def _reshape_in_vector(op: tpu.ReshapeOp, w: TpuWriter) -> Replacement:
    return w.reshape(op.source, shape_of(op.result))


def _transpose_in_vector(op: tpu.TransposeOp, w: TpuWriter) -> Replacement:
    return w.op("vector.transpose", op.result.type, op.vector, permutation=op.permutation)


def _reduce_in_vector(op: tpu.ReduceOp, w: TpuWriter) -> Replacement:
    """Uses a `vector.multi_reduction`, which drops the dimensions that `tpu.reduce` keeps."""
    if (in_words := composite.reduce_words(op, w)) is not None:
        return in_words
    dims, shape, element = list(op.dimensions), shape_of(op.output), element_type(op.output)
    combine = combiner(reduction_kind(op), element)
    value = w.reshape(op.input, (1, *shape_of(op.input)))  # So that the result is never a scalar.
    kept = [size for dim, size in enumerate(shape) if dim not in dims]
    type = vector_type([1, *kept], element)
    reduced = w.op(
        "vector.multi_reduction",
        type,
        value,
        w.constant(type, neutral_number(combine, bitwidth(element))),
        kind=ir.AttrBuilder.get("Vector_CombiningKindAttr")(_VECTOR_KINDS[combine], op.context),
        reduction_dims=ir.DenseI64ArrayAttr.get([dim + 1 for dim in dims]),
    )
    return w.reshape(reduced, shape)


def _reciprocal_by_dividing(op: tpu.ReciprocalOp, w: TpuWriter) -> Replacement:
    return w.same("arith.divf", w.constant(op.output.type, 1.0), op.input)


def _search_in_words(op: tpu.ReduceIndexOp, w: TpuWriter) -> Replacement:
    if bitwidth(element_type(op.input)) == bitwidth(element_type(op.output)) == WORD_BITS:
        return None
    position = w.recreate(type_like(op.output, integer_type(32)), w.widen(op.input))
    return w.resize(position, element_type(op.output))


def _expand_by_a_mask(
    op: tpu.VectorExpandLoadOp | tpu.ExpandLoadVregOp, w: TpuWriter
) -> Replacement:
    """Uses a masked load, which on a SparseCore expands along the last dimension."""
    if not _is_a_masked_access(op, op.result):
        return None
    segments = ir.DenseI32ArrayAttr.get([1, len(op.indices), 1])
    attributes = {"strides": ir.DenseI32ArrayAttr.get([]), SEGMENTS: segments}
    return w.op("tpu.vector_load", op.result.type, op.base, *op.indices, op.mask, **attributes)


def _compress_by_a_mask(
    op: tpu.VectorCompressStoreOp | tpu.CompressStoreVregOp, w: TpuWriter
) -> Replacement:
    """Uses a masked store, which on a SparseCore compresses along the last dimension."""
    if not _is_a_masked_access(op, op.valueToStore):
        return None
    segments = ir.DenseI32ArrayAttr.get([1, 1, len(op.indices), 1])
    attributes = {"strides": ir.DenseI32ArrayAttr.get([]), "add": op.add, SEGMENTS: segments}
    w.create("tpu.vector_store", [], [op.valueToStore, op.base, *op.indices, op.mask], attributes)
    return []


def _is_a_masked_access(op: ir.OpView, value: ir.Value) -> bool:
    """Says whether a masked load or store can stand for an op that expands or compresses."""
    last = len(shape_of(value)) - 1
    dim = op.attributes.get("expand_dim", op.attributes.get("compress_dim"))
    is_along_last = last == 0 if dim is None else ir.IntegerAttr(dim).value == last
    is_of_words = bitwidth(element_type(value)) == WORD_BITS
    return issuer(op) != CoreType.TENSOR_CORE and is_along_last and is_of_words


def _has_strides(op: tpu.VectorLoadOp | tpu.VectorStoreOp) -> bool:
    return any(stride != 1 for stride in op.strides)


def _load_unmasked(
    w: TpuWriter, op: tpu.VectorLoadOp | tpu.VectorStoreOp, type: ir.Type
) -> ir.Value:
    """Loads the whole block that `op` touches."""
    if _has_strides(op):
        return w.op("tpu.strided_load", type, op.base, *op.indices, strides=op.strides)
    return w.op("vector.load", type, op.base, *op.indices)


def _load_plainly(op: tpu.VectorLoadOp, w: TpuWriter) -> Replacement:
    """Drops the mask, which only makes positions undefined."""
    return None if is_compressed(op) else _load_unmasked(w, op, op.result.type)


def _store_plainly(op: tpu.VectorStoreOp, w: TpuWriter) -> Replacement:
    """Stores the whole block, with its old elements where the mask is false."""
    if is_compressed(op):
        return None
    value: ir.Value = op.valueToStore
    if op.mask is not None:
        value = w.select(op.mask, value, _load_unmasked(w, op, value.type))
    operands = [value, op.base, *op.indices]
    if _has_strides(op):
        w.create("tpu.strided_store", [], operands, {"strides": op.strides})
    else:
        w.create("vector.store", [], operands, {})
    return []


def _count_axis_by_axis(op: tpu.IotaOp, w: TpuWriter) -> Replacement:
    """Builds an iota along several axes from one along each, as digits of a number."""
    shape, dims = shape_of(op.output), iota_dimensions(op)
    if len(dims) < 2:
        return None
    total = w.iota(shape, dims[0])
    for dim in dims[1:]:
        scaled = w.with_constant("arith.muli", total, shape[dim])
        total = w.same("arith.addi", scaled, w.iota(shape, dim))
    return w.resize(total, element_type(op.output))


def _multiply_without_dimension_numbers(op: tpu.MatmulOp, w: TpuWriter) -> Replacement:
    if op.dimension_numbers is None:
        return None
    if (transposed := right_is_transposed(op)) is None:
        return matmul.one_matrix_product_for_each_batch(op, w)
    attributes = without_layouts(op) | {"transpose_rhs": ir.BoolAttr.get(transposed)}
    del attributes["dimension_numbers"]
    return w.create(op.name, [op.result.type], [op.lhs, op.rhs, op.acc], attributes).result


def _reshape_in_one_rank(op: vector.ShapeCastOp, w: TpuWriter) -> Replacement:
    """Regroups between shapes of equal rank, which older MLIR allows, by way of leading 1s."""
    old, new = shape_of(op.source), shape_of(op.result)
    rank = max(len(old), len(new))
    value = w.reshape(op.source, (1,) * (rank - len(old)) + old)
    value = w.reshape(value, (1,) * (rank - len(new)) + new)
    return w.reshape(value, new)


def _gather_in_pieces(op: tpu.DynamicGatherOp, w: TpuWriter) -> Replacement:
    """Gathers by pieces of the indices that have the source's shape. Repeats fill up the last."""
    if len(op.dimensions) != 1:
        return None
    (axis,) = op.dimensions
    size, count = shape_of(op.source)[axis], shape_of(op.indices)[axis]
    padded_count = -(-count // size) * size
    indices = w.concatenate([op.indices] * -(-padded_count // count), axis)
    pieces = [
        w.recreate(op.source.type, op.source, w.slice(indices, axis, start, size))
        for start in range(0, padded_count, size)
    ]
    return w.slice(w.concatenate(pieces, axis), axis, 0, count)


def _only_for(idiom: str, rule: Rule[TpuWriter]) -> Rule[TpuWriter]:
    """Limits a rule to the ops that are used in one way."""

    def limited(op: ir.OpView, w: TpuWriter) -> Replacement:
        return rule(op, w) if idiom in idioms.idioms_of(op.operation, op.name) else None

    return limited


_RULE_FOR_IDIOM: dict[str, Rule[TpuWriter]] = {
    idioms.REGROUPING: _reshape_in_one_rank,
    idioms.UNEVEN_PRODUCT: matmul.one_matrix_product_for_each_batch,
    idioms.RESIZING_GATHER: _gather_in_pieces,
    idioms.NARROW_RECIPROCAL: _reciprocal_by_dividing,
}
_RULE_FOR_FEATURE: dict[str, Rule[TpuWriter]] = {
    **dict.fromkeys(_ROUNDING_IN_ARITH, _convert_in_arith),
    "tpu.reshape": _reshape_in_vector,
    "tpu.transpose": _transpose_in_vector,
    "tpu.reduce": _reduce_in_vector,
    "tpu.reciprocal": _reciprocal_by_dividing,
    "tpu.vector_expand_load": _expand_by_a_mask,
    "tpu.expand_load_vreg": _expand_by_a_mask,
    "tpu.vector_compress_store": _compress_by_a_mask,
    "tpu.compress_store_vreg": _compress_by_a_mask,
    "tpu.vector_load": _load_plainly,
    "tpu.vector_store add": composite.add_by_loading,
    "tpu.vector_store": _store_plainly,
    "tpu.iota dimensions": _count_axis_by_axis,
    "tpu.matmul dimension_numbers": _multiply_without_dimension_numbers,
    **{idiom: _only_for(idiom, rule) for idiom, rule in _RULE_FOR_IDIOM.items()},
    "tpu.logistic": expansions.logistic_by_exp,
    "tpu.reduce_index": composite.search_by_reducing,
    "tpu.scan": composite.scan_by_doubling,
    "tpu.conv": convolution.one_product_for_each_tap,
    "tpu.reduce_precision": float_bits.round_by_bits,
    "tpu.pack_elementwise": float_bits.pack_by_shifting,
    "tpu.unpack_elementwise": float_bits.unpack_by_shifting,
    "math.isnan": expansions.classify_by_comparing,
    "math.isinf": expansions.classify_by_comparing,
    "math.isfinite": expansions.classify_by_comparing,
    "vector.from_elements": upstream.join_scalars,
    "vector.to_elements": upstream.split_into_scalars,
}
"""The rule that does without each feature. The rules of one op are tried in this order."""


def rewrite_for(module: ir.Operation, knows: Knows, release: tuple[int, ...]) -> None:
    """Rewrites a module for a release. What has no older form stays, for the writer to refuse.

    `release` has the three numbers of its name.
    """
    rules = RuleSet[TpuWriter]()
    for feature, rule in _RULE_FOR_FEATURE.items():
        if not knows(feature):
            op_name = feature.partition(" ")[0]
            rules.add(op_name)(rule)
    if release < _FIRST_WITH_NARROW_SEARCHES:
        rules.add("tpu.reduce_index")(_search_in_words)
    apply_rules(module, rules, TpuWriter)
    if not knows(idioms.STRIDED_SLICE):
        _drop_strided_layouts(module)
    if release < _FIRST_WITH_NAMED_KERNELS:
        _name_the_kernel_main(module)
    for function in functions(module).values():
        _drop_unknown_defaults(function, knows)


def _name_the_kernel_main(module: ir.Operation) -> None:
    found = functions(module)
    kernels = [name for name, op in found.items() if "tpu.core_type" in op.attributes]
    if len(kernels) == 1 and "main" not in found:
        ir.SymbolTable.replace_all_symbol_uses(kernels[0], "main", module)
        ir.SymbolTable.set_symbol_name(found[kernels[0]], "main")


def _drop_strided_layouts(module: ir.Operation) -> None:
    """Removes `strided<...>` from the results of views, where it repeats what the view does."""
    for op in nested_ops(module):
        if (
            op.name.startswith("tpu.memref_")
            and isinstance(type := op.result.type, ir.MemRefType)
            and isinstance(type.layout, ir.StridedLayoutAttr)
        ):
            op.result.set_type(
                ir.MemRefType.get(type.shape, type.element_type, None, type.memory_space)
            )


def _drop_unknown_defaults(function: ir.Operation, knows: Knows) -> None:
    """Removes the attributes that the release cannot read, if the kernel means the same without."""
    attributes = function.attributes
    core_type = attributes.get("tpu.core_type")
    if CoreType.of(core_type) == CoreType.TENSOR_CORE and not knows(str(core_type)):
        del attributes["tpu.core_type"]

    def trim(window: ir.Attribute) -> ir.Attribute:
        if not isinstance(window, ir.DictAttr):
            return window
        entries = (window[position] for position in range(len(window)))
        return ir.DictAttr.get(
            {
                entry.name: entry.attr
                for entry in entries
                if not _changes_no_result(entry.attr) or knows(str(entry.attr))
            }
        )

    if isinstance(windows := attributes.get("window_params"), ir.ArrayAttr):
        attributes["window_params"] = ir.ArrayAttr.get([trim(window) for window in windows])


def _changes_no_result(parameter: ir.Attribute) -> bool:
    """Says whether a window's parameter is the default, or only sets how many buffers there are."""
    if isinstance(parameter, tpu.RevisitModeAttr):
        return parameter.value == "immediate"
    return isinstance(parameter, tpu.PipelineModeAttr)
