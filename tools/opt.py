"""The `mosaic-opt` command: MLIR's own driver, with our dialects and passes."""

import gc
import os
import signal
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import TypeVar

from mosaic_opt.api.kernels import DriverInput, prepare_for_driver
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.files import display_name, replacing
from mosaic_opt.core.ir import bridge
from mosaic_opt.core.registry import load_passes, raise_pending_interrupt
from mosaic_opt.core.version import VERSION
from mosaic_opt.mlir import ir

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
    ("alias", "inK=outN", "For --verify-by-execution, as in mosaic-run"),
    ("undefined", "inK", "For --verify-by-execution, as in mosaic-run"),
]
"""The flags that we add to MLIR's. Each has its name, the name of its value, and its help."""

_INTERRUPTED = 130

Number = TypeVar("Number", int, float)
Observer = Callable[[ir.Operation, str], bool]


class _Flags:
    """The values that LLVM's parser found for `_FLAGS`. The first of a repeated flag counts."""

    def __init__(self, values: Mapping[str, Sequence[bytes]]) -> None:
        self._values = values

    def text(self, name: str) -> str | None:
        """Returns a flag's value, which is empty for a switch, or None if it was not given."""
        values = self._values.get(name)
        return os.fsdecode(values[0]) if values else None

    def texts(self, name: str) -> list[str]:
        return list(map(os.fsdecode, self._values.get(name, ())))

    def number(self, name: str, read: Callable[[str], Number]) -> Number | None:
        text = self.text(name)
        if text is None:
            return None
        with suppress(ValueError):
            if (number := read(text)) >= 0:
                return number
        raise MosaicError.at("mosaic-opt", f"--{name} takes a number of 0 or more, not '{text}'")


def main() -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # Passes make many small objects and few cycles, and numpy's BLAS threads only slow its import.
    gc.set_threshold(1_000_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        return 0 if _drive(sys.argv[1:]) else 1
    except MosaicError as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    finally:
        gc.freeze()  # Or leaving would collect them all.


def _drive(arguments: list[str]) -> bool:
    """Finds the kernel in the input, has MLIR's driver do the rest, and says if it succeeded."""
    for path in _find_pass_files(arguments):
        load_passes(path)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]  # MLIR writes there too.
    argv = [os.fsencode(word) for word in ["mosaic-opt", *arguments]]
    *paths, needs_input, values = bridge.parse_command_line(argv, _FLAGS, VERSION)
    input_path, output_path = map(os.fsdecode, paths)
    flags, name = _Flags(values), display_name(input_path)
    given = DriverInput(b"")
    if needs_input:
        if input_path == "-" and sys.stdin.isatty():
            print("(reading the module from stdin; end it with ctrl-d)", file=sys.stderr)
        given = prepare_for_driver(input_path, name, flags.text("kernel"))

    observer = _make_observer(name, flags, given)
    bridge.report_crashes(os.fsencode(name))
    to_file = needs_input and output_path != "-"
    succeeded, output = bridge.run_driver(given.source, os.fsencode(name), to_file, observer)
    raise_pending_interrupt()
    if succeeded and to_file:
        signal.signal(signal.SIGINT, signal.default_int_handler)  # So that no draft stays behind.
        with replacing(output_path) as file:
            file.write(output)
    return succeeded


def _find_pass_files(arguments: list[str]) -> Iterator[str]:
    """Yields the values of `--load-python-passes`, whose passes must exist before MLIR parses."""
    for word, following in zip(arguments, [*arguments[1:], ""], strict=False):
        flag, has_value, value = word.partition("=")
        if flag in ("-load-python-passes", "--load-python-passes") and (has_value or following):
            yield value if has_value else following


def _make_observer(name: str, flags: _Flags, given: DriverInput) -> Observer | None:
    """Returns what `--verify-by-execution` calls after each pass. Only it needs numpy."""
    if flags.text("verify-by-execution") is None:
        names = (flag for flag, _, _ in _FLAGS if flag not in ("load-python-passes", "kernel"))
        if unused := [f"--{flag}" for flag in names if flags.text(flag) is not None]:
            warning = f"without --verify-by-execution, these do nothing: {', '.join(unused)}"
            print(f"mosaic-opt: warning: {warning}", file=sys.stderr)
        return None
    from mosaic_opt.api.comparison import Tolerance
    from mosaic_opt.api.npz import open_operands
    from mosaic_opt.api.verification import Verifier
    from mosaic_opt.core.launch import RunOptions

    args = flags.text("verify-args")
    verifier = Verifier(
        source_name=name,
        call=given.read_call().with_flags(flags.texts("alias"), flags.texts("undefined")),
        given=open_operands(args) if args else {},
        seed=flags.number("verify-seed", int) or 0,
        tolerance=Tolerance.stated(
            rtol=flags.number("verify-rtol", float), atol=flags.number("verify-atol", float)
        ),
        options=RunOptions(
            function=flags.text("verify-function"),
            devices=flags.number("verify-devices", int),
            target=flags.text("verify-target"),
            log=lambda text: None,
            warn=lambda warning: _print_once(str(warning)),
        ),
    )
    return verifier.observe


@cache
def _print_once(warning: str) -> None:
    print(warning, file=sys.stderr)
