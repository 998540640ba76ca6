"""The envelope of a serialized module: a prefix on every op, and a version on the root."""

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import nested_ops, rename_op
from mosaic_opt.mlir import ir

DIALECT = "stable_mosaic"
PREFIX = f"{DIALECT}."
VERSION_ATTRIBUTE = f"{DIALECT}.version"


def is_serialized(module: ir.Operation) -> bool:
    """The version alone does not tell, because deserializing may leave it."""
    first = next(iter(module.regions[0].blocks[0]), None)
    return first is not None and first.operation.name.startswith(PREFIX)


def read_version(module: ir.Operation, latest: int) -> int:
    version = module.attributes.get(VERSION_ATTRIBUTE)
    if version is None:
        cause = "nothing says how to read it" if is_serialized(module) else "it is not serialized"
        raise OpError(module, f"the module has no {VERSION_ATTRIBUTE}, so {cause}")
    if not isinstance(version, ir.IntegerAttr) or str(version.type) not in ("i32", "i64"):
        raise OpError(module, f"{VERSION_ATTRIBUTE} must be an i64, not {version}")
    if version.value < 1:
        raise OpError(module, f"there is no version {version.value}; the first is 1")
    if version.value > latest:
        raise OpError(
            module,
            f"the module has version {version.value}, but the newest that this mosaic-opt knows "
            f"is {latest}; update mosaic-opt, or have JAX export the kernel for an older version",
        )
    return version.value


def check_prefixes(module: ir.Operation) -> None:
    for op in nested_ops(module):
        if not op.name.startswith(PREFIX):
            hint = "" if is_serialized(module) else "; the module may be deserialized already"
            raise OpError(op, f"'{op.name}' lacks the prefix '{PREFIX}' of a serialized op{hint}")


def add_prefixes(module: ir.Operation) -> None:
    for op in nested_ops(module):
        if op.name.startswith(PREFIX):
            raise OpError(op, "the module is serialized already; deserialize it first")
        rename_op(op, PREFIX + op.name)


def strip_prefixes(module: ir.Operation) -> None:
    context = module.context
    for op in nested_ops(module):
        name = op.name.removeprefix(PREFIX)
        if not (context.is_registered_operation(name) or context.allow_unregistered_dialects):
            raise OpError(op, f"unknown op '{name}'; a newer JAX may have written it")
        if refused := rename_op(op, name):
            raise OpError(op, f"'{name}' cannot have {refused} = {op.attributes[refused]}")
