"""What goes wrong in a run, and where."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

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

    def __str__(self) -> str:
        return f"'{self.name}'" if "." in self.name else self.name


Note = tuple[Site | None, str]


class Moment(NamedTuple):
    """An op, at one step of one core. A core that is alone has no name."""

    site: Site | None
    core: str = ""
    step: tuple[int, ...] = ()

    def spell(self, text: str) -> str:
        """A sentence with the op as its subject, unless that is the kernel itself."""
        subject = f"{self.site} " if self.site and self.site.name != "func.func" else ""
        step = f", at grid step {spell_index(self.step)}" * bool(self.step)
        return f"on {self.core}{step}, {subject}{text}" if self.core else f"{subject}{text}{step}"

    def note(self, text: str) -> Note:
        return self.site, self.spell(text)

    def fault(self, message: str, notes: Sequence[Note] = ()) -> "Fault":
        fault = Fault(message, notes, self.site)
        fault.moment = self
        return fault


class Fault(Exception):
    """The kernel did something undefined. The op, core and step are added on the way out."""

    def __init__(self, message: str, notes: Sequence[Note] = (), site: Site | None = None) -> None:
        super().__init__(message)
        self.notes, self.site = list(notes), site
        self.moment: Moment | None = None

    def to_error(self, source_name: str) -> MosaicError:
        def where(site: Site | None) -> str:
            return (site and source_position(site.location)) or source_name

        moment = (self.moment or Moment(None))._replace(site=self.site)
        lines = [f"{where(self.site)}: error: {moment.spell(str(self))}"]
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
