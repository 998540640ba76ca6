"""The locations that JAX keeps apart from a kernel, in the `debug_locations` of its config.

They are an empty module with one attribute, `tpu.locs`. That lists a location for each op, then for
the arguments of the op's blocks, and then for the ops inside it.
"""

from mosaic_opt.core.ir import nested_ops
from mosaic_opt.mlir import ir


def zip_locations(module: ir.Operation, table: ir.Operation) -> None:
    """Gives a module the locations of a table. Raises `ValueError` if it is another module's."""
    listed = table.attributes.get("tpu.locs")
    if not isinstance(listed, ir.ArrayAttr):
        raise ValueError("it has no list of locations")
    holders = _location_holders(module)
    if len(listed) != len(holders):
        raise ValueError(f"it has {len(listed)} locations, but the kernel needs {len(holders)}")
    location_kinds = _location_kinds(module.context)
    for holder, attribute in zip(holders, listed, strict=True):
        if attribute.typeid not in location_kinds:
            raise ValueError(f"it holds {attribute}, which is no location")
        location = ir.Location.from_attr(attribute, module.context)
        if isinstance(holder, ir.BlockArgument):
            holder.set_location(location)
        else:
            holder.location = location  # type: ignore[misc]  # MLIR's stubs omit the setter.


def _location_holders(module: ir.Operation) -> list[ir.Operation | ir.BlockArgument]:
    """Returns everything in a module that has a location, in the order of the table."""
    holders: list[ir.Operation | ir.BlockArgument] = []
    for op in (module, *nested_ops(module)):
        holders.append(op)
        for region in op.regions:
            for block in region.blocks:
                holders += block.arguments
    return holders


def _location_kinds(context: ir.Context) -> set[ir.TypeID]:
    """Returns the ids of the attributes that are locations, which have no class in the bindings."""
    with context:
        unknown, in_file = ir.Location.unknown(), ir.Location.file("file", 1, 1)
        examples = (
            unknown,
            in_file,
            ir.Location.name("name"),
            ir.Location.callsite(in_file, [unknown]),
            ir.Location.fused([in_file], metadata=ir.UnitAttr.get()),
        )
    return {example.attr.typeid for example in examples}
