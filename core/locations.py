"""Where in the user's source an MLIR location points."""

from collections.abc import Iterator
from dataclasses import dataclass

from mosaic_opt.core.ir import AnyOp, nested_ops
from mosaic_opt.mlir import ir

_TRITON_LIBRARY = "triton/language/"


@dataclass(frozen=True)
class StackFrame:
    """One line of a call stack."""

    file: str
    line: int
    column: int
    function: str | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


def source_position(location: ir.Location) -> str | None:
    """Returns the `file:line:column` of a location's innermost call, if it names a file."""
    found = source_location(location)
    return None if found is None else f"{found.filename}:{found.start_line}:{found.start_col}"


def source_location(location: ir.Location) -> ir.Location | None:
    """Returns a location's innermost call as a location of its own, if it names a file.

    Triton's library counts as the user's line that calls it. JAX leaves its own frames out.
    """
    in_library = None
    for found, _ in _file_locations(location):
        if _TRITON_LIBRARY not in found.filename:
            return found
        in_library = found
    return in_library


def first_source_location(root: AnyOp) -> ir.Location | None:
    """Returns the `source_location` of an op, or else that of the first op inside it with one."""
    found = (source_location(op.location) for op in [root, *nested_ops(root)])
    return next((location for location in found if location is not None), None)


def call_stack(location: ir.Location) -> list[StackFrame]:
    """Returns the calls in a location, the innermost first."""
    return [
        StackFrame(found.filename, found.start_line, found.start_col, function)
        for found, function in _file_locations(location)
    ]


def nearest_location(op: AnyOp) -> ir.Location:
    """Returns an op's location or, if that names no file, the nearest in its function that does.

    JAX gives no location to some ops that it adds itself, and strips it from others.
    """
    if source_location(op.location) is not None:
        return op.location
    function = op.operation
    while function.name not in ("func.func", "builtin.module") and function.parent is not None:
        function = function.parent
    ops = [function, *nested_ops(function)]
    own = ops.index(op.operation)
    for position in sorted(range(len(ops)), key=lambda position: abs(position - own)):
        if source_location(ops[position].location) is not None:
            return ops[position].location
    return op.location


def source_line(location: ir.Location) -> tuple[str, int] | None:
    """Returns the file and line of a location's innermost call, if it names a file."""
    found = source_location(location)
    return None if found is None else (found.filename, found.start_line)


def without_first_use(location: ir.Location) -> ir.Location:
    """Removes the place of a primitive's first use from the location of a later use.

    JAX lowers a primitive once, and inlines that wherever it is used again, so the first use looks
    like a callee of the later ones. The name of such a location has the primitive twice.
    """
    inner = location
    while inner.is_a_name():
        *scopes, primitive = inner.name_str.split("/")
        inner = inner.child_loc
        if primitive in scopes and inner.is_a_callsite():
            return inner.caller
    return location


def _file_locations(location: ir.Location) -> Iterator[tuple[ir.Location, str | None]]:
    """Yields each file location inside one, the innermost first, with the name just around it."""
    pending: list[tuple[ir.Location, str | None]] = [(location, None)]
    while pending:
        location, name = pending.pop()
        location = without_first_use(location)
        if location.is_a_file():
            yield location, name
        elif location.is_a_name():
            pending.append((location.child_loc, location.name_str))
        elif location.is_a_callsite():
            pending += [(location.caller, None), (location.callee, None)]
        elif location.is_a_fused():
            pending += [(part, None) for part in reversed(location.locations)]
