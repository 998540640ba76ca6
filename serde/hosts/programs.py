"""JAX's programs: StableHLO and HLO text, StableHLO bytecode, and `jax.export` artifacts."""

import re
import struct
from collections.abc import Iterator, Mapping
from functools import partial

from mosaic_opt.core.kernel import Call
from mosaic_opt.serde.compat.container import MAGIC, Container, CorruptError
from mosaic_opt.serde.compat.source import corrupt
from mosaic_opt.serde.hosts.host import Host, Positions, Replacement, Site, Stored, spliced
from mosaic_opt.serde.tpu import payload as config

KEY = config.KEY.encode()
_CONFIG = re.compile(rb'backend_config\s*=\s*("?)(?=\{)')
_ESCAPED = re.compile(rb'(?:[^"\\\n]++|\\.)*+')
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)")
_LETTERS = {b"n": b"\n", b"t": b"\t"}
_PROGRAM_DIALECTS = {b"vhlo", b"stablehlo", b"mhlo"}


def _unescaped(literal: bytes) -> bytes:
    """MLIR writes a quote as `\\22`, and HLO as `\\"`."""

    def one(found: re.Match[bytes]) -> bytes:
        return (
            bytes.fromhex(found[1].decode())
            if len(found[1]) == 2
            else _LETTERS.get(found[1], found[1])
        )

    return _ESCAPE.sub(one, literal)


def _escaped(text: bytes, quote: bytes) -> bytes:
    text = text.replace(b"\\", b"\\\\").replace(b'"', quote)
    if quote == b'\\"':
        return text.replace(b"\n", b"\\n")
    return re.sub(rb"[^ -~]", lambda found: b"\\%02X" % found[0][0], text)


def _as_text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _edited(text: bytes, new: Replacement) -> bytes:
    return config.rewritten(_as_text(text), new).encode(errors="surrogateescape")


def _configs(data: bytes) -> Iterator[tuple[int, int, bool]]:
    """The span of each backend_config that has a kernel, and whether it is inside a string."""
    starts = [*_CONFIG.finditer(data)]
    for found, following in zip(starts, [*starts[1:], None], strict=False):
        start, limit = found.end(), following.start() if following else len(data)
        if found[1]:
            end = _ESCAPED.match(data, start, limit).end()  # type: ignore[union-attr]
        else:
            end = line_end if (line_end := data.find(b"\n", start, limit)) >= 0 else limit
        key = data.find(KEY, start, end)
        is_null = key >= 0 and re.match(rb"\W*null", data[key + len(KEY) : key + len(KEY) + 12])
        if key >= 0 and not is_null:
            yield start, end, bool(found[1])


def _call(data: bytes, start: int, end: int) -> Call | None:
    """From the rest of a config's line. StableHLO has the types after it, and HLO before."""
    reach = 1 << 16
    before, after = (
        data[max(start - reach, 0) : start].rpartition(b"\n")[2],
        data[end : end + reach].partition(b"\n")[0],
    )
    if found := re.search(rb" : \(([^()]*)\) -> ([^\n]*)", after):
        groups = [re.findall(rb"tensor<([\d?x]*)", each) for each in found.groups()]
    elif found := re.search(
        rb" = ([^=]*?) custom-call\(.*operand_layout_constraints=\{(.*?\})\}", before
    ):
        groups = [re.findall(rb"\w\[([^]]*)]", each) for each in reversed(found.groups())]
    else:
        return None
    if not all(re.fullmatch(rb"(\d{1,18}[x,]?)*+", each) for group in groups for each in group):
        return None
    return Call(
        *([tuple(map(int, re.findall(rb"\d+", each))) for each in group] for group in groups)
    )


def in_text(
    data: bytes, name: str, form: str, spans: list[tuple[int, int, bool]] | None = None
) -> Host:
    """Only each config is decoded, when it is asked for, so a large dump is held just once."""
    spans, position = spans or list(_configs(data)), Positions(data, name)

    def text(start: int, end: int, is_string: bool) -> bytes:
        return _unescaped(data[start:end]) if is_string else data[start:end]

    def read(span: tuple[int, int, bool], where: str) -> Stored:
        return config.read(_as_text(text(*span)), where)._replace(call=_call(data, *span[:2]))

    def rewritten(new: Mapping[int, Replacement]) -> bytes:
        edits = []
        for number, replacement in new.items():
            start, end, is_string = spans[number]
            edited = _edited(text(*spans[number]), replacement)
            quote = b"\\22" if data.find(b"\\22", start, end) >= 0 else b'\\"'
            edits.append((start, end, _escaped(edited, quote) if is_string else edited))
        return spliced(data, edits)

    sites = [Site(where := position(span[0]), partial(read, span, where)) for span in spans]
    return Host(form, sites, rewritten)


def in_bytecode(data: bytes, name: str) -> Host | None:
    """None unless this is a program. Each config is one entry of the table of strings."""
    if b"hlo" not in data:
        return None
    try:
        container = Container.read(data)
        if _PROGRAM_DIALECTS.isdisjoint(container.names()[0]):
            return None
        strings = container.strings()
    except CorruptError as error:
        raise corrupt(name, error) from None
    places = [i for i, each in enumerate(strings) if each.startswith(b"{") and KEY in each]

    def rewritten(new: Mapping[int, Replacement]) -> bytes:
        edited = {places[n]: _edited(strings[places[n]], each) for n, each in new.items()}
        container.set_strings([edited.get(i, each) for i, each in enumerate(strings)])
        return container.write()

    wheres = (f"{name} (kernel {number})" for number in range(1, len(places) + 1))
    sites = [
        Site(where, partial(config.read, _as_text(strings[i]), where))
        for i, where in zip(places, wheres, strict=True)
    ]
    version = re.match(rb"StableHLO_v([\d.]+)", container.producer)
    return Host("StableHLO bytecode", sites, rewritten, version[1].decode() if version else None)


def _module_field(data: bytes) -> tuple[int, int] | None:
    """In the root table of a flatbuffer: the field that points to bytecode, and to where."""
    try:
        (table,) = struct.unpack_from("<I", data)
        layout = table - struct.unpack_from("<i", data, table)[0]
        (size,) = struct.unpack_from("<H", data, layout) if layout >= 0 else (0,)
        offsets = struct.unpack_from(f"<{max(size // 2 - 2, 0)}H", data, layout + 4)
        for field in (table + each for each in offsets if each):
            vector = field + int.from_bytes(data[field : field + 4], "little")
            if data.startswith(MAGIC, vector + 4):
                return field, vector
    except struct.error:
        pass
    return None


def in_export(data: bytes, name: str) -> Host | None:
    """An artifact is a flatbuffer, one of whose fields is a program in bytecode."""
    if (found := _module_field(data)) is None:
        return None
    field, vector = found
    end = vector + 4 + int.from_bytes(data[vector : vector + 4], "little")
    if (program := in_bytecode(data[vector + 4 : end], name)) is None:
        return None

    def rewritten(new: Mapping[int, Replacement]) -> bytes:
        """Other fields point past the old program, so its room stays, and is cleared."""
        module = program.rewritten(new)
        sized, room = struct.pack("<I", len(module)) + module, end - vector
        if len(sized) <= room or end == len(data):
            return spliced(data, [(vector, end, sized.ljust(room, b"\0"))])
        padding = bytes(-len(data) % 16)
        pointer = struct.pack("<I", len(data) + len(padding) - field)
        cleared = spliced(data, [(field, field + 4, pointer), (vector, end, bytes(room))])
        return cleared + padding + sized

    return program._replace(form="a jax.export artifact", rewritten=rewritten)
