"""The envelope of a serialized module: a prefix on every op, and a version on the root.

    module attributes {stable_mosaic.version = 9 : i64} {
      "stable_mosaic.func.func"() ({
        "stable_mosaic.func.return"() : () -> ()
      }) {function_type = () -> (), sym_name = "main"} : () -> ()
    }

The prefix moves each op into a dialect that defines none. So no verifier sees an op in the form of
another version, and MLIR keeps its attributes as they are.
"""

from typing import NamedTuple

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import is_integer, nested_ops, rename_op
from mosaic_opt.mlir import ir


class Envelope(NamedTuple):
    """The two names by which one backend marks its serialized modules."""

    dialect: str
    """The dialect of serialized ops, such as `stable_mosaic`."""
    version_attribute: str
    """The module's attribute that holds the wire version."""

    @property
    def prefix(self) -> str:
        return f"{self.dialect}."

    def plain_name(self, op: ir.Operation) -> str:
        """Returns the name that an op has outside the envelope."""
        return op.name.removeprefix(self.prefix)

    def wraps(self, module: ir.Operation) -> bool:
        """Says whether a module is serialized in this envelope.

        The version does not tell, because deserializing may leave it on the module.
        """
        first = next(iter(module.regions[0].blocks[0]), None)
        return first is not None and first.operation.name.startswith(self.prefix)

    def read_version(self, module: ir.Operation, latest: int) -> int:
        """Returns a module's wire version. Raises `OpError` unless it is from 1 to `latest`."""
        key = self.version_attribute
        version = module.attributes.get(key)
        if version is None:
            cause = "nothing says how to read it" if self.wraps(module) else "it is not serialized"
            raise OpError(module, f"the module has no {key}, so {cause}")
        if not isinstance(version, ir.IntegerAttr) or not (
            is_integer(version.type, 64) or is_integer(version.type, 32)
        ):
            raise OpError(module, f"{key} must be an i64, not {version}")
        if version.value < 1:
            raise OpError(module, f"there is no version {version.value}; the first is 1")
        if version.value > latest:
            raise OpError(
                module,
                f"the module has version {version.value}, but the newest that this mosaic-opt "
                f"knows is {latest}; update mosaic-opt, or have JAX export the kernel for an older "
                "version",
            )
        return version.value

    def write_version(self, module: ir.Operation, version: int) -> None:
        i64 = ir.IntegerType.get_signless(64)
        module.attributes[self.version_attribute] = ir.IntegerAttr.get(i64, version)

    def check_prefixes(self, module: ir.Operation) -> None:
        """Raises `OpError` at the first op that is outside the envelope."""
        prefix = self.prefix
        for op in nested_ops(module):
            if not op.name.startswith(prefix):
                hint = "" if self.wraps(module) else "; the module may be deserialized already"
                message = f"'{op.name}' lacks the prefix '{prefix}' of a serialized op{hint}"
                raise OpError(op, message)

    def add_prefixes(self, module: ir.Operation) -> None:
        """Puts every op into the envelope."""
        prefix = self.prefix
        for op in nested_ops(module):
            if op.name.startswith(prefix):
                raise OpError(op, "the module is serialized already; deserialize it first")
            rename_op(op, prefix + op.name)

    def strip_prefixes(self, module: ir.Operation) -> None:
        """Takes every op out of the envelope. The ops must have today's forms by then."""
        context, prefix = module.context, self.prefix
        for op in nested_ops(module):
            name = op.name.removeprefix(prefix)
            if not (context.is_registered_operation(name) or context.allow_unregistered_dialects):
                raise OpError(op, f"unknown op '{name}'; a newer JAX may have written it")
            if refused := rename_op(op, name):
                raise OpError(op, f"'{name}' cannot have {refused} = {op.attributes[refused]}")
