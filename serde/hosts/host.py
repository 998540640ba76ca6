"""What every form of file offers: its kernels, and itself with others in their places."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from mosaic_opt.core.call import Call
from mosaic_opt.serde.compat.quirks import Quirks
from mosaic_opt.serde.framework.payload import Payload, Replacement
from mosaic_opt.serde.framework.wire_format import WireFormat
from mosaic_opt.serde.hosts.outline import Outline


class InputFile(NamedTuple):
    """The bytes of a file, and the kinds of kernel to look for in them."""

    data: bytes
    name: str
    """What errors call the file."""
    wire_formats: Sequence[WireFormat]

    @property
    def quirks(self) -> list[Quirks]:
        return [wire.quirks for wire in self.wire_formats]


class Host(ABC):
    """A file of a known form, in which the kernels have been found but not yet decoded.

    A kernel is named by its index in `positions`. It is decoded each time that it is asked for, so
    a large dump is in memory just once, and a damaged kernel does not hide the others.
    """

    stablehlo: str | None = None
    """The version of StableHLO that a reader of the program needs, if the file says."""
    is_whole_mlir = False
    """Whether MLIR's own driver can take the file as it is."""

    def __init__(self, file: InputFile, form: str, positions: Sequence[str]) -> None:
        self.file = file
        self.form = form
        """The name of the file's form, as in "this is HLO text"."""
        self.positions = positions
        """Where each kernel is, as errors give it."""

    @abstractmethod
    def read(self, index: int) -> Payload:
        """Decodes one kernel. Raises `MosaicError` if it is damaged."""

    @abstractmethod
    def rewrite(self, replacements: Mapping[int, Replacement]) -> bytes:
        """Returns the file with other modules in the places of some kernels, by their indices."""

    def wire_format(self, index: int) -> WireFormat | None:
        """Returns the wire format of a kernel's call. A module that has no call has none."""
        return None

    def outline(self) -> Outline:
        """Returns what the program around the kernels has, if the file is one program."""
        return Outline()

    def call(self, index: int) -> Call:
        """Returns what the program says of a kernel's operands, which may be nothing."""
        return Call()


class Splice(NamedTuple):
    """New bytes for the span of a file from `start` up to `end`."""

    start: int
    end: int
    data: bytes


def apply_splices(data: bytes, splices: Iterable[Splice]) -> bytes:
    """Returns the data with new bytes in spans that do not overlap.

    >>> apply_splices(b"one two three", [Splice(8, 13, b"3"), Splice(0, 3, b"1")])
    b'1 two 3'
    """
    parts: list[bytes | memoryview] = []
    done, view = 0, memoryview(data)
    for splice in sorted(splices):
        parts += [view[done : splice.start], splice.data]
        done = splice.end
    return b"".join([*parts, view[done:]])


class LineCounter:
    """Turns offsets into lines and columns, in one pass over a file. Offsets must not decrease."""

    def __init__(self, file: InputFile) -> None:
        self._file = file
        self._offset = 0
        self._line = 1
        self._line_start = 0

    def line(self, offset: int) -> int:
        """Returns the number of the line that has this offset, counting from 1."""
        if count := self._file.data.count(b"\n", self._offset, offset):
            self._line += count
            self._line_start = self._file.data.rfind(b"\n", self._offset, offset) + 1
        self._offset = offset
        return self._line

    def position(self, offset: int) -> str:
        """Returns the `file:line:column` of an offset."""
        line = self.line(offset)
        return f"{self._file.name}:{line}:{offset - self._line_start + 1}"


class TextHost(Host):
    """A text in which each kernel is one span, which starts at its entry of `offsets`."""

    def __init__(self, file: InputFile, form: str, offsets: Sequence[int]) -> None:
        lines = LineCounter(file)
        super().__init__(file, form, [lines.position(offset) for offset in offsets])
        self.offsets = offsets

    @abstractmethod
    def splice(self, index: int, new: Replacement) -> Splice:
        """Returns the edit that puts another module in a kernel's place."""

    def rewrite(self, replacements: Mapping[int, Replacement]) -> bytes:
        splices = [self.splice(index, new) for index, new in replacements.items()]
        return apply_splices(self.file.data, splices)


class MixedText(TextHost):
    """A text with kernels in several forms, each of which has a host of its own."""

    def __init__(self, file: InputFile, form: str, parts: Sequence[TextHost]) -> None:
        kernels = [(part, index) for part in parts for index in range(len(part.offsets))]
        self._kernels = sorted(kernels, key=lambda kernel: kernel[0].offsets[kernel[1]])
        super().__init__(file, form, [part.offsets[index] for part, index in self._kernels])
        self.positions = [part.positions[index] for part, index in self._kernels]

    def read(self, index: int) -> Payload:
        part, own_index = self._kernels[index]
        return part.read(own_index)

    def splice(self, index: int, new: Replacement) -> Splice:
        part, own_index = self._kernels[index]
        return part.splice(own_index, new)

    def wire_format(self, index: int) -> WireFormat | None:
        part, own_index = self._kernels[index]
        return part.wire_format(own_index)

    def call(self, index: int) -> Call:
        part, own_index = self._kernels[index]
        return part.call(own_index)
