"""Where in the user's source an MLIR location points."""

from mosaic_opt.mlir import ir


def source_position(location: ir.Location) -> str | None:
    """Returns the `file:line:column` of a location's innermost call, if it names a file."""
    found = _innermost_file_location(location)
    return None if found is None else f"{found.filename}:{found.start_line}:{found.start_col}"


def source_line(location: ir.Location) -> tuple[str, int] | None:
    """Returns the file and line of a location's innermost call, if it names a file."""
    found = _innermost_file_location(location)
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


def _innermost_file_location(location: ir.Location) -> ir.Location | None:
    pending = [location]
    while pending:
        location = without_first_use(pending.pop())
        if location.is_a_file():
            return location
        if location.is_a_name():
            pending.append(location.child_loc)
        elif location.is_a_callsite():
            pending += [location.caller, location.callee]
        elif location.is_a_fused():
            pending += reversed(location.locations)
    return None
