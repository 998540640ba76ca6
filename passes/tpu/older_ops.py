"""Spells newer ops in older ones with the same meaning, for a reader that lacks them."""

from collections.abc import Callable

from mosaic_opt.core.ir import functions, nested_ops
from mosaic_opt.dialects.tpu.attributes import CoreType, parameters
from mosaic_opt.layout.tpu.targets import TARGETS
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.ir_views import (
    Kind,
    attribute,
    dense_array,
    is_vector,
    shape_of,
    without_layouts,
)
from mosaic_opt.passes.tpu.legalize import composite, driver, elementwise, matmul
from mosaic_opt.passes.tpu.legalize.elementwise import Result
from mosaic_opt.passes.tpu.legalize.rewriter import RULES, Rewriter, Rule
from mosaic_opt.passes.tpu.reductions import combiner, neutral_bits
from mosaic_opt.serde.tpu import idioms

Knows = Callable[[str], bool]
"""Whether the reader has an op, or an attribute of one: `tpu.store add`."""
_ROUNDING = {
    "tpu.extf": None,
    "tpu.truncf": "to_nearest_even",
    "tpu.sitofp": "to_nearest_even",
    "tpu.uitofp": "to_nearest_even",
    "tpu.fptosi": "towards_zero",
    "tpu.fptoui": "towards_zero",
}
"""How the `arith` op of the same name rounds."""
_VECTOR_KINDS = {"addf": "add", "addi": "add", "mulf": "mul", "muli": "mul"}


def _convert(op: ir.Operation, b: Rewriter) -> Result:
    (value,), rounding = op.operands, attribute(op, "rounding_mode")
    if "!" in str(value.type) + str(op.result.type):
        return None
    if rounding != _ROUNDING[op.name]:
        if not op.name.startswith("tpu.fpto"):
            return None
        value = b.same("math.roundeven", value)
    return b.op(op.name.replace("tpu", "arith"), Kind.of(op.result), value)


def _reshape(op: ir.Operation, b: Rewriter) -> Result:
    return b.reshape(op.operands[0], shape_of(op.result))


def _transpose(op: ir.Operation, b: Rewriter) -> Result:
    order = dense_array(attribute(op, "permutation"), "i64")
    return b.op("vector.transpose", Kind.of(op.result), op.operands[0], permutation=order)


def _reduce(op: ir.Operation, b: Rewriter) -> Result:
    (value,), dims, result = op.operands, attribute(op, "dimensions"), Kind.of(op.result)
    if (wide := composite.reduce_words(op, b)) is not None:
        return wide
    name = combiner(attribute(op, "kind"), result.element)
    kind = name.removeprefix("arith.")
    value = b.reshape(value, (1, *shape_of(value)))  # So that the result is never a scalar.
    kept = Kind(
        (1, *(n for i, n in enumerate(result.shape or ()) if i not in dims)), result.element
    )
    reduced = b.op(
        "vector.multi_reduction",
        kept,
        value,
        b.constant(kept, f"0x{neutral_bits(name):08X}"),
        kind=f"#vector.kind<{_VECTOR_KINDS.get(kind, kind)}>",
        reduction_dims=dense_array([dim + 1 for dim in dims], "i64"),
    )
    return b.reshape(reduced, result.shape or ())


def _reciprocal(op: ir.Operation, b: Rewriter) -> Result:
    return b.same("arith.divf", b.constant(Kind.of(op.result), 1.0), op.operands[0])


def _steps(op: ir.Operation) -> dict[str, ir.Attribute]:
    has_steps = any(each != 1 for each in attribute(op, "strides", ()))
    return {"strides": op.attributes["strides"]} if has_steps else {}


def _loaded(op: ir.Operation, b: Rewriter, kind: Kind, place: list[ir.Value]) -> ir.Value:
    name = "tpu.strided_load" if _steps(op) else "vector.load"
    return b.create(name, [kind], place, _steps(op)).result


def _load(op: ir.Operation, b: Rewriter) -> Result:
    """A mask only makes positions undefined."""
    return _loaded(op, b, Kind.of(op.result), [each for each in op.operands if not is_vector(each)])


def _store(op: ir.Operation, b: Rewriter) -> Result:
    value, *rest = op.operands
    place, kind = [each for each in rest if not is_vector(each)], Kind.of(value)
    if is_vector(rest[-1]):
        value = b.same("arith.select", rest[-1], value, _loaded(op, b, kind, place))
    b.create("tpu.strided_store" if _steps(op) else "vector.store", [], [value, *place], _steps(op))
    return []


def _count(op: ir.Operation, b: Rewriter) -> Result:
    shape, dims = shape_of(op.result), attribute(op, "dimensions", range(len(shape_of(op.result))))
    if len(dims) < 2:
        return None
    total = b.iota(shape, dims[0])
    for dim in dims[1:]:
        total = b.same(
            "arith.addi", b.with_constant("arith.muli", total, shape[dim]), b.iota(shape, dim)
        )
    return b.resize(total, Kind.of(op.result).element)


def _product(op: ir.Operation, b: Rewriter) -> Result:
    if "dimension_numbers" not in op.attributes:
        return None
    if (transposed := matmul.right_is_transposed(op)) is None:
        return matmul.one_matrix_product_for_each_batch(op, b)
    attributes = without_layouts(op) | {"transpose_rhs": ir.BoolAttr.get(transposed)}
    del attributes["dimension_numbers"]
    return b.create(op.name, [Kind.of(op.result)], list(op.operands), attributes).result


def _reshape_in_one_rank(op: ir.Operation, b: Rewriter) -> Result:
    old, new = shape_of(op.operands[0]), shape_of(op.result)
    value, rank = op.operands[0], max(len(old), len(new))
    for shape in (1,) * (rank - len(old)) + old, (1,) * (rank - len(new)) + new, new:
        value = b.reshape(value, shape)
    return value


def _gather_in_pieces(op: ir.Operation, b: Rewriter) -> Result:
    """Each piece of the indices has the shape of the source."""
    (value, indices), dims = op.operands, attribute(op, "dimensions")
    if len(dims) != 1:
        return None
    size, count = shape_of(value)[dims[0]], shape_of(indices)[dims[0]]
    whole = -(-count // size) * size
    indices = b.concatenate([indices] * -(-whole // count), dims[0])
    pieces = (b.slice(indices, dims[0], start, size) for start in range(0, whole, size))
    gathered = [b.again([Kind.of(value)], [value, each])[0] for each in pieces]
    return b.slice(b.concatenate(gathered, dims[0]), dims[0], 0, count)


def _for_idiom(idiom: str, rule: Rule) -> dict[str, Rule]:
    return {idiom: lambda op, b: rule(op, b) if idiom in idioms.idioms_of(op, op.name) else None}


_OLDER: dict[str, Rule] = {
    **dict.fromkeys(_ROUNDING, _convert),
    "tpu.reshape": _reshape,
    "tpu.transpose": _transpose,
    "tpu.reduce": _reduce,
    "tpu.reciprocal": _reciprocal,
    "tpu.vector_load": _load,
    "tpu.vector_store add": composite.add_by_loading,
    "tpu.vector_store": _store,
    "tpu.iota dimensions": _count,
    "tpu.matmul dimension_numbers": _product,
    **_for_idiom(idioms.REGROUPING, _reshape_in_one_rank),
    **_for_idiom(idioms.UNEVEN_PRODUCT, matmul.one_matrix_product_for_each_batch),
    **_for_idiom(idioms.RESIZING_GATHER, _gather_in_pieces),
    **_for_idiom(idioms.NARROW_RECIPROCAL, _reciprocal),
    "tpu.logistic": elementwise.logistic_by_exp,
    "tpu.reduce_index": composite.search_by_reducing,
    "tpu.scan": composite.scan_by_doubling,
    **{
        name: RULES[name][-1]
        for name in (
            *("tpu.conv", "tpu.reduce_precision", "tpu.pack_elementwise", "tpu.unpack_elementwise"),
            *(
                "math.isnan",
                "math.isinf",
                "math.isfinite",
                "vector.from_elements",
                "vector.to_elements",
            ),
        )
    },
}
"""By what the reader lacks."""


def rewrite_for(module: ir.Operation, knows: Knows, has_named_kernels: bool) -> None:
    """What has no older spelling is left, for the writer to refuse."""
    rules: dict[str, list[Rule]] = {}
    for feature, rule in _OLDER.items():
        if not knows(feature):
            rules.setdefault(feature.split()[0], []).append(rule)
    driver.apply_rules(module, rules, lambda op: Rewriter(op, TARGETS["v5e"], may_widen=True))
    if not knows(idioms.STRIDED_SLICE):
        _drop_strided_layouts(module)
    found = functions(module)
    kernels = [name for name, op in found.items() if "tpu.core_type" in op.attributes]
    if not has_named_kernels and len(kernels) == 1 and "main" not in found:
        ir.SymbolTable.replace_all_symbol_uses(kernels[0], "main", module)
        ir.SymbolTable.set_symbol_name(found[kernels[0]], "main")
    for function in found.values():
        _drop_unknown_defaults(function, knows)


def _drop_strided_layouts(module: ir.Operation) -> None:
    """On the result of a view, one only repeats what the view does."""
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
    attributes = function.attributes
    core_type = attributes.get("tpu.core_type")
    if CoreType.of(core_type) == CoreType.TENSOR_CORE and not knows(str(core_type)):
        del attributes["tpu.core_type"]

    def is_needless(value: ir.Attribute) -> bool:
        """The pipeline's mode changes only how many buffers there are."""
        is_default = parameters(value, "revisit_mode") == "immediate"
        return (is_default or bool(parameters(value, "pipeline_mode"))) and not knows(str(value))

    def older(window: ir.Attribute) -> ir.Attribute:
        if not isinstance(window, ir.DictAttr):
            return window
        items = (window[i] for i in range(len(window)))
        return ir.DictAttr.get(
            {each.name: each.attr for each in items if not is_needless(each.attr)}
        )

    if isinstance(windows := attributes.get("window_params"), ir.ArrayAttr):
        attributes["window_params"] = ir.ArrayAttr.get([*map(older, windows)])
