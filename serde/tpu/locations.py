"""The locations that JAX keeps apart from a kernel, in `debug_locations`."""

from mosaic_opt.core.ir import nested_ops
from mosaic_opt.mlir import ir


def zip_locations(module: ir.Operation, table: ir.Operation) -> None:
    """The table lists each op, then the arguments of its blocks, then the ops inside it.

    Raises `ValueError` if it is not this module's.
    """
    listed = table.attributes.get("tpu.locs")
    if not isinstance(listed, ir.ArrayAttr):
        raise ValueError("it has no list of locations")
    holders: list[ir.Operation | ir.BlockArgument] = []
    for op in (module, *nested_ops(module)):
        blocks = (block for region in op.regions for block in region.blocks)
        holders += [op, *(argument for block in blocks for argument in block.arguments)]
    if len(listed) != len(holders):
        raise ValueError(f"it has {len(listed)} locations, but the kernel needs {len(holders)}")
    for holder, attribute in zip(holders, listed, strict=True):
        if not str(attribute).startswith("loc("):
            raise ValueError(f"it holds {attribute}, which is no location")
        location = ir.Location.from_attr(attribute, module.context)
        if isinstance(holder, ir.BlockArgument):
            holder.set_location(location)
        else:
            holder.location = location  # type: ignore[misc]  # MLIR's stubs omit the setter.
