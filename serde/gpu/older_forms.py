"""Gives a serialized module the forms that one release knows, where they had no version."""

import io

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import nested_ops
from mosaic_opt.core.version import version_numbers
from mosaic_opt.dialects.gpu.assembly import commit_text_of_intrinsic, space_modifier
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import mosaic_gpu
from mosaic_opt.serde.framework.format import TooNew
from mosaic_opt.serde.framework.releases import Release
from mosaic_opt.serde.framework.serialized_op import Route, SerializedOp
from mosaic_opt.serde.gpu import features, versions
from mosaic_opt.serde.gpu.drift import SHARED_WITH_NO_VERSION, become_assembly
from mosaic_opt.serde.gpu.versions import ENVELOPE, MOSAIC_GPU

_FIRST_WITH_BYTECODE = "0.8.1"
"""The releases before this one store a module as text."""
_SPACE_NUMBERS = {mosaic_gpu.TmemAttr: 6, mosaic_gpu.SmemClusterAttr: 7}
"""NVVM's numbers for the memory spaces."""


def fit(module: ir.Operation, release: Release) -> None:
    """Rewrites a serialized module in place, so that the release reads it.

    Raises `OpError` at the first op for which that cannot be done.
    """
    route = Route(release.version, release.version, released_only=True)
    for op in nested_ops(module):
        if ENVELOPE.plain_name(op).startswith(("nvvm.", "llvm.call_intrinsic")):
            serialized = MOSAIC_GPU.edit(op, route)
            try:
                _fit_op(serialized, release)
            except TooNew as refusal:
                raise serialized.error(f"{refusal} cannot be read by JAX {release.name}") from None
            serialized.commit()
    lacking = [feature for _, feature in features.needs(module) if not release.knows(feature)]
    if any("mosaic_gpu." in feature for feature in lacking):
        _drop_notes(module)
    for op, feature in features.needs(module):
        if not release.knows(feature):
            name = ENVELOPE.plain_name(op)
            what = f"'{name}'" if feature == name else f"{feature}, which '{name}' uses"
            raise OpError(op, f"JAX {release.name} cannot read {what}")


def _fit_op(op: SerializedOp, release: Release) -> None:
    is_newer_form = features.is_newer_barrier_form(op.original, op.name)
    if is_newer_form and not release.knows(features.NEWER_BARRIER_FORMS):
        _barrier_by_assembly(op)
    if op.name in SHARED_WITH_NO_VERSION and release.knows(f"{op.name}.shared"):
        versions.name_shared_memory(op)
    for key, defaults in features.DEFAULTS.items():
        is_default = key in op and op.attributes[key] in map(ir.Attribute.parse, defaults)
        if is_default and not release.knows(f"{op.name} {key}"):
            del op.attributes[key]
    is_older_reduction = op.name == "nvvm.redux.sync" and release.version < 8
    if is_older_reduction and release.knows(features.NEWER_REDUCTION_KIND):
        op["kind"] = versions.opaque("nvvm", f"reduction_kind {versions.read_case(op, 'kind')}")
    is_commit = features.is_commit_intrinsic(op.original)
    if is_commit and not release.knows(features.COMMITS_BY_INTRINSIC):
        _commit_by_assembly(op)


def _commit_by_assembly(op: SerializedOp) -> None:
    """Replaces an intrinsic that an older LLVM lacks by its instruction."""
    text = commit_text_of_intrinsic(op.pop("intrin", ir.StringAttr).value)
    if text is None:
        raise TooNew("with this kind of commit")
    become_assembly(op, text, "r,h" if len(op.operands) > 1 else "r")


def _barrier_by_assembly(op: SerializedOp) -> None:
    """Replaces a test or an arrival that the older op cannot state by its instruction."""
    versions.drop_default(op, "scope", "#nvvm.mem_scope<cta>")
    versions.drop_default(op, "relaxed", "false")
    is_test = op.name == "nvvm.mbarrier.test.wait"
    space = space_modifier(op.operands[0])
    constraints = ["=b" if is_test else "=l" for _ in op.result_types]
    result = "$0" if constraints else "_"
    operands = [result, f"[${len(constraints)}]"]
    constraints.append("r" if space else "l")
    if len(op.operands) > 1:
        operands.append(f"${len(constraints)}")
        constraints.append("r")
    opcode = "mbarrier.test_wait.parity" if is_test else "mbarrier.arrive"
    become_assembly(op, f"{opcode}{space}.b64 {', '.join(operands)};", ",".join(constraints))


def _drop_notes(module: ir.Operation) -> None:
    """Removes all that is left of the `mosaic_gpu` dialect, which is only on casts that cancel."""
    for op in nested_ops(module):
        for key, attribute in list(op.attributes.items()):
            is_note = not isinstance(attribute, ir.DenseElementsAttr | ir.StringAttr)
            if is_note and any(x.startswith("#") for x in features.of_text(str(attribute))):
                del op.attributes[key]
        blocks = (block for region in op.regions for block in region.blocks)
        for value in (*op.results, *(value for block in blocks for value in block.arguments)):
            if isinstance(value.type, ir.MemRefType):
                value.set_type(_with_builtin_parts(value.type))


def _with_builtin_parts(type: ir.MemRefType) -> ir.MemRefType:
    i64, element, space = ir.IntegerType.get_signless(64), type.element_type, type.memory_space
    if isinstance(element, mosaic_gpu.BarrierType):
        element = i64
    if space is not None and space.__class__ in _SPACE_NUMBERS:
        space = ir.IntegerAttr.get(i64, _SPACE_NUMBERS[space.__class__])
    return ir.MemRefType.get(type.shape, element, type.layout, space)


def write(module: ir.Operation, release: Release) -> bytes:
    """Returns a serialized module as the release stores one."""
    if version_numbers(release.name) < version_numbers(_FIRST_WITH_BYTECODE):
        text = io.BytesIO()
        module.print(file=text, binary=True, enable_debug_info=True, print_generic_op_form=True)
        return text.getvalue()
    module.write_bytecode(file := io.BytesIO(), 0)
    return file.getvalue()
