"""The `mosaic-opt` command: MLIR's own driver, with our dialects and passes."""

import gc
import os
import signal
import sys
from collections.abc import Callable, Iterator
from typing import TypeVar

from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.files import display_name, read_input, replacing
from mosaic_opt.core.ir import bridge
from mosaic_opt.core.registry import load_passes
from mosaic_opt.mlir import ir
from mosaic_opt.serde.hosts.held import for_the_driver

_FLAGS = [
    ("load-python-passes", "file.py", "Run a Python file that registers passes"),
    ("kernel", "name", "Among several kernels, the one with this name or number"),
    ("verify-by-execution", "", "Simulate after each pass, and fail if a result changes"),
    ("verify-args", "file.npz", "The operands to verify with; the rest are made up"),
    ("verify-seed", "int", "The seed of the operands that are made up"),
    ("verify-rtol", "float", "The relative tolerance; by default, that of the kernel's types"),
    ("verify-atol", "float", "The absolute tolerance"),
    ("verify-devices", "int", "As --devices of mosaic-run"),
    ("verify-target", "chip", "As --target of mosaic-run"),
    ("verify-function", "name", "As --function of mosaic-run"),
]
"""Those that Python acts on: the name, that of the value, and the help."""
T = TypeVar("T")


def main() -> int:
    # Like any C++ tool: Python's own handlers would wait for MLIR to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # Passes make many small objects and few cycles, and numpy's BLAS threads only slow its import.
    gc.set_threshold(1_000_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        return 0 if _drive(sys.argv[1:]) else 1
    except MosaicError as error:
        print(error, file=sys.stderr)
        return 1
    finally:
        gc.freeze()  # Or leaving would collect them all.


def _drive(arguments: list[str]) -> bool:
    for path in _values("load-python-passes", arguments):
        load_passes(path)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]  # MLIR writes there too.
    *paths, needs_input = bridge.parse_command_line(
        [os.fsencode(word) for word in ["mosaic-opt", *arguments]], _FLAGS
    )
    input_path, output_path = map(os.fsdecode, paths)
    name = display_name(input_path)
    source = b""
    if needs_input:
        if input_path == "-" and sys.stdin.isatty():
            print("(reading the module from stdin; end it with ctrl-d)", file=sys.stderr)
        choice = next(_values("kernel", arguments), None)
        source = for_the_driver(read_input(input_path), name, choice)

    bridge.report_crashes(os.fsencode(name))
    to_file = needs_input and output_path != "-"
    succeeded, output = bridge.run_driver(
        source, os.fsencode(name), to_file, _observer(name, arguments)
    )
    if succeeded and to_file:
        with replacing(output_path) as file:
            file.write(output)
    return succeeded


def _observer(name: str, arguments: list[str]) -> Callable[[ir.Operation, str], bool] | None:
    if {"-verify-by-execution", "--verify-by-execution"}.isdisjoint(arguments):
        return None
    from mosaic_opt.api.npz import Archive
    from mosaic_opt.api.verification import Verifier

    def value(flag: str, read: Callable[[str], T]) -> T | None:
        text = next(_values(f"verify-{flag}", arguments), None)
        try:
            if text is not None and read in (int, float) and not float(text) >= 0:
                raise ValueError
            return None if text is None else read(text)
        except ValueError:
            message = f"--verify-{flag} takes a number of 0 or more, not '{text}'"
            raise MosaicError.at("mosaic-opt", message) from None

    return Verifier(
        name,
        value("args", Archive) or {},
        value("seed", int) or 0,
        value("rtol", float),
        value("atol", float),
        value("function", str),
        value("devices", int),
        value("target", str),
    ).observe


def _values(name: str, arguments: list[str]) -> Iterator[str]:
    """Of a flag that Python acts on. Passes, for one, must exist before MLIR reads the flags."""
    for word, following in zip(arguments, [*arguments[1:], ""], strict=False):
        flag, has_value, value = word.partition("=")
        if flag in (f"-{name}", f"--{name}") and (has_value or following):
            yield value if has_value else following
