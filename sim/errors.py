"""What goes wrong in a run, and where."""

from collections.abc import Sequence
from dataclasses import dataclass

from mosaic_opt.core.diagnostics import MosaicError, source_position
from mosaic_opt.mlir import ir


@dataclass(frozen=True, eq=False)
class Site:
    """An op, as errors name it."""

    name: str
    location: ir.Location

    @classmethod
    def of(cls, op: ir.Operation) -> "Site":
        return cls(op.name, op.location)


Note = tuple[Site | None, str]


class Fault(Exception):
    """The kernel did something undefined. The op and the grid step are added on the way out."""

    def __init__(self, message: str, notes: Sequence[Note] = (), site: Site | None = None) -> None:
        super().__init__(message)
        self.notes, self.site = list(notes), site
        self.step: tuple[int, ...] | None = None

    def to_error(self, source_name: str) -> MosaicError:
        def where(site: Site | None) -> str:
            return (site and source_position(site.location)) or source_name

        subject = f"'{self.site.name}' " if self.site and self.site.name != "func.func" else ""
        step = f", at grid step {spell_index(self.step)}" if self.step else ""
        lines = [f"{where(self.site)}: error: {subject}{self}{step}"]
        lines += [f"{where(site)}: note: {text}" for site, text in self.notes]
        return MosaicError("\n".join(lines))


def expect(condition: object, message: str) -> None:
    """For rules that an op's verifier leaves unchecked."""
    if not condition:
        raise Fault(message)


def spell_index(index: Sequence[object]) -> str:
    return f"({', '.join(map(str, index))})"


def spell_shape(shape: Sequence[int | None]) -> str:
    return "x".join("?" if size is None else str(size) for size in shape) or "scalar"
