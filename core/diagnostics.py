"""Errors, and where in the user's source they point."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import cast

from mosaic_opt.core.ir import bridge
from mosaic_opt.mlir import ir


class MosaicError(Exception):
    """A job failed because of its input. The text is ready to show: `where: error: what`."""

    @classmethod
    def at(cls, where: str, message: str) -> "MosaicError":
        return cls(f"{where}: error: {message}")


class OpError(Exception):
    """Raised by a pass to fail with an error at `op`, and a note at each other op involved."""

    def __init__(
        self,
        op: ir.Operation | ir.OpView,
        message: str,
        notes: Sequence[tuple[ir.Operation | ir.OpView, str]] = (),
    ) -> None:
        super().__init__(message)
        self.location = _without_first_use(op.location)
        self.notes = [(_without_first_use(other.location), text) for other, text in notes]
        if source_position(op.location) is None and not op.regions:
            # JAX 0.12 strips locations from a kernel, so the op itself has to say where.
            self.notes.append((op.location, f"see {op.get_asm(large_elements_limit=8)}"))


def source_position(location: ir.Location) -> str | None:
    """The `file:line:column` of a location, from its innermost call."""
    found = _in_a_file(location)
    return None if found is None else f"{found.filename}:{found.start_line}:{found.start_col}"


def source_line(location: ir.Location) -> tuple[str, int] | None:
    found = _in_a_file(location)
    return None if found is None else (found.filename, found.start_line)


def _without_first_use(location: ir.Location) -> ir.Location:
    """JAX lowers a primitive once, and inlines that wherever it is used again. So the first use
    looks like a callee of the later ones. Such a location's name has the primitive twice."""
    inner = location
    while inner.is_a_name():
        (*scopes, primitive), inner = inner.name_str.split("/"), inner.child_loc
        if primitive in scopes and inner.is_a_callsite():
            return inner.caller
    return location


def _in_a_file(location: ir.Location) -> ir.Location | None:
    pending = [location]
    while pending:
        location = _without_first_use(pending.pop())
        if location.is_a_file():
            return location
        if location.is_a_name():
            pending.append(location.child_loc)
        elif location.is_a_callsite():
            pending += [location.caller, location.callee]
        elif location.is_a_fused():
            pending += reversed(location.locations)
    return None


@contextmanager
def raising_errors(context: ir.Context, source_name: str) -> Iterator[None]:
    """Raises the errors that MLIR reports inside the block as one `MosaicError`."""
    lines: list[str] = []

    def add(diagnostic: ir.Diagnostic | ir.DiagnosticInfo, severity: str = "error") -> None:
        where = source_position(diagnostic.location) or source_name
        lines.append(f"{where}: {severity}: {diagnostic.message}")
        for note in diagnostic.notes:
            add(note, "note")

    def handle(diagnostic: ir.Diagnostic) -> bool:
        if diagnostic.severity == ir.DiagnosticSeverity.ERROR:
            add(diagnostic)
        return diagnostic.severity == ir.DiagnosticSeverity.ERROR

    try:
        with cast(ir.DiagnosticHandler, context.attach_diagnostic_handler(handle)):
            yield
    except ir.MLIRError as error:  # type: ignore[attr-defined]  # MLIR's stubs omit it.
        for diagnostic in error.error_diagnostics:
            add(diagnostic)
        lines = lines or [f"{source_name}: error: {error.message}"]
    if lines:
        raise MosaicError("\n".join(lines))


@contextmanager
def locating_errors(module: ir.Operation, source_name: str) -> Iterator[None]:
    """For work on a module outside a pass: ops can be made, and an `OpError` is a `MosaicError`."""
    with raising_errors(module.context, source_name), module.context, module.location:
        try:
            yield
        except OpError as error:
            bridge.emit_error(error.location, str(error), error.notes)
