"""Triton's cache and dumps, and Pallas programs that call Triton."""

import json
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mosaic_opt.core.call import Call
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.files import display_name, read_input
from mosaic_opt.serde.compat.tokens import COMMENT, STRING, unescape
from mosaic_opt.serde.framework.payload import Payload, Replacement
from mosaic_opt.serde.hosts.calls import read_call
from mosaic_opt.serde.hosts.host import Host, InputFile, LineCounter

_OLDER_FORMS = {
    r"\btriton_(?:nvidia_)?gpu\.": "3.2 or older",
    r"\bttg\.memdesc_subview\b|#ttg\.shared<|\bttg\.async_commit_group %": "3.3 to 3.5",
}
"""What only the TTGIR of some releases has."""
_SETTINGS = ("num_warps", "num_stages", "shared")
_DICTIONARY = rf'\{{(?:{STRING}|[^{{}}"])*+\}}'
_CALL = re.compile(
    rf"__gpu\$xla\.gpu\.triton[^\n]*?mhlo\.backend_config = (?P<config>{_DICTIONARY})".encode()
)
_PRINT_BY_JAXLIB = """
import sys
from jax._src.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.triton import dialect
with mlir.make_ir_context() as context:
    dialect.register_dialect(context)
    print(ir.Module.parse(sys.stdin.buffer.read()).operation.get_asm(enable_debug_info=True))
"""
_SECONDS_FOR_JAXLIB = 120


def refuse_older_release(file: InputFile) -> None:
    for pattern, release in _OLDER_FORMS.items():
        for found in re.finditer(f"{STRING}|{COMMENT}|(?P<older>{pattern})".encode(), file.data):
            if found["older"]:
                remedy = "give the .ttir beside it, or compile the kernel with Triton 3.6 to 3.9"
                where = LineCounter(file).position(found.start())
                raise MosaicError.at(where, f"this is TTGIR of Triton {release}; {remedy}")


def _read_settings(path: Path) -> dict[str, Any] | None:
    """Reads the `.json` that the cache keeps beside a kernel."""
    if not path.is_file():
        return None
    try:
        fields = json.loads(read_input(str(path)))
        settings: dict[str, Any] = {name: int(fields[name]) for name in _SETTINGS if name in fields}
        if target := fields.get("target"):
            settings["target"] = f"{target['backend']}:{target['arch']}"
    except (
        ValueError,
        TypeError,
        KeyError,
        AttributeError,
        RecursionError,
        OverflowError,
    ) as error:
        message = f"this is not the JSON that Triton keeps beside a kernel ({error}); move it away"
        raise MosaicError.at(display_name(str(path)), message) from None
    return settings


class TritonFiles(Host):
    """Files of TTIR or TTGIR, each perhaps with a `.json` beside it."""

    def __init__(self, file: InputFile, form: str, paths: Sequence[Path]) -> None:
        super().__init__(file, form, [display_name(str(path)) for path in paths])
        self._paths = paths

    @classmethod
    def in_folder(cls, folder: Path, file: InputFile) -> "TritonFiles":
        """A kernel counts once, as its TTGIR if it has that."""
        found = {
            path.with_suffix(""): path
            for kind in ("ttir", "ttgir")
            for path in folder.rglob(f"*.{kind}")
        }
        if not found:
            raise MosaicError.at(
                file.name, "cannot read it: it is a folder, with no .ttir or .ttgir in it"
            )
        return cls(file, "a folder of Triton's cache or dumps", sorted(found.values()))

    def read(self, index: int) -> Payload:
        path = self._paths[index]
        data = self.file.data or read_input(str(path))
        refuse_older_release(InputFile(data, self.positions[index], ()))
        return Payload(data, config=_read_settings(path.with_suffix(".json")))

    def rewrite(self, replacements: Mapping[int, Replacement]) -> bytes:
        if not self.file.data:
            remedy = "choose a kernel with --kernel and --emit=text, or use --extract"
            raise MosaicError.at(self.file.name, f"a folder cannot be written back; {remedy}")
        return replacements[0].body if replacements else self.file.data


class PallasProgram(Host):
    """StableHLO text whose calls hold bytecode that only jaxlib's own definitions can read."""

    def __init__(self, file: InputFile, form: str) -> None:
        self._calls, lines = list(_CALL.finditer(file.data)), LineCounter(file)
        super().__init__(file, form, [lines.position(call.start()) for call in self._calls])

    def read(self, index: int) -> Payload:
        config, where = self._calls[index]["config"], self.positions[index]
        entries = dict(re.findall(rf"(\w+) = ({STRING}|\d+)".encode(), config))
        numbers = {name.decode(): int(x[:18]) for name, x in entries.items() if x.isdigit()}
        try:
            done = subprocess.run(
                [sys.executable, "-c", _PRINT_BY_JAXLIB],
                input=unescape(entries.get(b"ir", b'""')[1:-1]),
                capture_output=True,
                timeout=_SECONDS_FOR_JAXLIB,
            )
        except subprocess.TimeoutExpired:
            raise MosaicError.at(
                where, "jaxlib did not finish reading this Triton kernel"
            ) from None
        if done.returncode:
            name = entries.get(b"name", b"").decode(errors="replace")
            remedy = "install our `jax` extra, in the release that made the program"
            raise MosaicError.at(where, f"only jaxlib can read the Triton kernel {name}; {remedy}")
        settings: dict[str, Any] = {name: numbers[name] for name in _SETTINGS if name in numbers}
        settings["grid"] = [numbers.get(f"grid_{axis}", 1) for axis in "xyz"]
        return Payload(done.stdout, config=settings)

    def call(self, index: int) -> Call:
        """The kernel's arguments are the call's operands, and then its results."""
        call = read_call(self.file.data, *self._calls[index].span("config"))
        arrays = {f"in{number}": array for number, array in enumerate((call.arrays or {}).values())}
        return replace(call, arrays=arrays or None, aliases={})

    def rewrite(self, replacements: Mapping[int, Replacement]) -> bytes:
        remedy = "write one alone with --emit=text"
        raise MosaicError.at(
            self.file.name, f"a Triton kernel cannot be put back into its call; {remedy}"
        )
