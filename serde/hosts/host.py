"""What every form of file offers: its kernels, and itself with others in their places."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from mosaic_opt.core.kernel import Call


class Stored(NamedTuple):
    """A kernel as a file has it."""

    body: bytes
    """Bytecode, or text."""
    locations: bytes | None = None
    """The decoded `debug_locations`."""
    config: Mapping[str, Any] | None = None
    """The whole `backend_config`."""
    call: Call | None = None


class Replacement(NamedTuple):
    body: bytes
    is_lowered: bool = False


class Site(NamedTuple):
    where: str
    """The position of a kernel, as errors give it."""
    read: Callable[[], Stored]
    """Raises `MosaicError` if this one is damaged."""


class Host(NamedTuple):
    form: str
    sites: Sequence[Site]
    rewritten: Callable[[Mapping[int, Replacement]], bytes]
    """By the positions in `sites`."""
    stablehlo: str | None = None
    """The version that a reader of the program needs."""


def spliced(data: bytes, edits: Sequence[tuple[int, int, bytes]]) -> bytes:
    """With new bytes in each span, from a start to an end."""
    parts: list[bytes | memoryview] = []
    done, view = 0, memoryview(data)
    for start, end, new in sorted(edits):
        parts += [view[done:start], new]
        done = end
    return b"".join([*parts, view[done:]])


class Positions:
    """`file:line:column` for offsets that do not decrease, in one pass over the file."""

    def __init__(self, data: bytes, name: str) -> None:
        self._data, self._name, self._offset, self._line_start, self.line = data, name, 0, 0, 1

    def __call__(self, offset: int) -> str:
        if count := self._data.count(b"\n", self._offset, offset):
            self.line += count
            self._line_start = self._data.rfind(b"\n", self._offset, offset) + 1
        self._offset = offset
        return f"{self._name}:{self.line}:{offset - self._line_start + 1}"
