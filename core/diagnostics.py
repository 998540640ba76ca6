"""The errors that users see, and the way from MLIR's diagnostics to them."""

import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Self, cast
from weakref import WeakKeyDictionary

from mosaic_opt.core.ir import AnyOp, bridge
from mosaic_opt.core.locations import nearest_location, source_position, without_first_use
from mosaic_opt.core.text import printable
from mosaic_opt.mlir import ir

if TYPE_CHECKING:
    from mosaic_opt.core.findings import Finding

_CONTEXT_LOCKS: "WeakKeyDictionary[ir.Context, threading.RLock]" = WeakKeyDictionary()


class MosaicError(Exception):
    """A job failed. The text is ready to show, in the form `where: error: what`."""

    findings: Sequence["Finding"] = ()
    """What a simulation found, its warnings included, if that is why it failed."""

    def __init__(self, text: str = "") -> None:
        super().__init__(printable(str(text)))

    @classmethod
    def at(cls, where: str, message: str) -> Self:
        return cls(f"{where}: error: {message}")

    @classmethod
    def of_findings(cls, findings: Sequence["Finding"]) -> Self:
        error = cls("\n".join(str(found) for found in findings if found.severity == "error"))
        error.findings = tuple(findings)
        return error


class InternalError(MosaicError):
    """A job failed through a bug of ours, and not because of its input."""

    @classmethod
    def during(cls, where: str, activity: str, error: Exception) -> Self:
        """Describes an unexpected exception. `activity` is a phrase such as "simulating 'x.y'"."""
        lines = [f"{where}: error: internal error while {activity}: {describe_exception(error)}"]
        for frame in traceback.extract_tb(error.__traceback__)[-1:]:
            place = "/".join(Path(frame.filename).parts[-2:])
            lines.append(f"{where}: note: it was raised at {place}:{frame.lineno}, in {frame.name}")
        lines.append(f"{where}: note: this is a bug in mosaic-opt; please report it with the input")
        return cls("\n".join(lines))


class OpError(Exception):
    """Raised by a pass to fail with an error at `op`, and a note at each other op involved."""

    def __init__(self, op: AnyOp, message: str, notes: Sequence[tuple[AnyOp, str]] = ()) -> None:
        super().__init__(message)
        self.location = without_first_use(nearest_location(op))
        self.notes = [(without_first_use(other.location), text) for other, text in notes]
        if source_position(op.location) is None and not op.regions:
            # JAX 0.12 strips locations from a kernel, so the op itself has to say where.
            self.notes.append((op.location, f"see {op.get_asm(large_elements_limit=8)}"))

    def emit(self) -> None:
        """Hands the error to MLIR's diagnostic handlers."""
        bridge.emit_error(self.location, str(self), self.notes)


def describe_exception(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


@contextmanager
def raising_errors(context: ir.Context, source_name: str) -> Iterator[None]:
    """Raises the errors that MLIR reports inside the block as one `MosaicError`.

    A context has one list of diagnostic handlers and one pass manager at work, so threads that
    share a kernel take turns here.
    """
    lines: list[str] = []

    def add(diagnostic: ir.Diagnostic | ir.DiagnosticInfo, severity: str = "error") -> None:
        where = source_position(diagnostic.location) or source_name
        lines.append(f"{where}: {severity}: {diagnostic.message}")
        for note in diagnostic.notes:
            add(note, "note")

    def handle(diagnostic: ir.Diagnostic) -> bool:
        is_error = diagnostic.severity == ir.DiagnosticSeverity.ERROR
        if is_error:
            add(diagnostic)
        return is_error

    lock = _CONTEXT_LOCKS.setdefault(context, threading.RLock())
    try:
        with lock, cast(ir.DiagnosticHandler, context.attach_diagnostic_handler(handle)):
            yield
    except ir.MLIRError as error:  # type: ignore[attr-defined]  # MLIR's stubs omit it.
        for diagnostic in error.error_diagnostics:
            add(diagnostic)
        lines = lines or [f"{source_name}: error: {error.message}"]
    if lines:
        raise MosaicError("\n".join(lines))


@contextmanager
def locating_errors(module: ir.Operation, source_name: str) -> Iterator[None]:
    """Lets code outside a pass work as a pass does.

    Inside the block ops can be made, and an `OpError` leaves it as a located `MosaicError`.
    """
    with raising_errors(module.context, source_name), module.context, module.location:
        try:
            yield
        except OpError as error:
            error.emit()
