"""Python classes as ordinary MLIR passes."""

import dataclasses
import re
import runpy
import traceback
from collections.abc import Callable
from typing import Any, Protocol, TypeVar, dataclass_transform

from mosaic_opt.core.diagnostics import MosaicError, OpError, describe_exception
from mosaic_opt.core.ir import bridge
from mosaic_opt.core.options import Option, option, options_of
from mosaic_opt.mlir import ir

__all__ = [
    "PASSES",
    "NoOptions",
    "load_passes",
    "option",
    "raise_pending_interrupt",
    "register_pass",
    "register_pipeline",
]


class Pass(Protocol):
    """A class that `register_pass` takes. `run` raises `OpError` to fail."""

    def run(self, op: ir.Operation) -> None: ...


@dataclasses.dataclass(frozen=True)
class NoOptions:
    """The base of our passes that have none. Every command registers them all as it starts, and
    this spares it making a dataclass of each."""


P = TypeVar("P", bound=Pass)
T = TypeVar("T")

OptionTexts = dict[str, str]
"""The value of each option, by its flag, as MLIR's pipeline parser found it."""


@dataclasses.dataclass(frozen=True)
class RegisteredPass:
    """A pass or a pipeline, with the methods through which the bridge calls it."""

    name: str
    anchor: str
    """The name of the op that it runs on."""
    cls: type[Any]
    options: list[Option]

    @property
    def summary(self) -> str:
        return (self.cls.__doc__ or "").strip().partition("\n")[0]

    @property
    def specs(self) -> list[tuple[str, str, str, str]]:
        """The options, each as the `OptionSpec` of core/bridge/Bridge.h."""
        return [(opt.flag, opt.kind, opt.default_text, opt.help) for opt in self.options]

    def build(self, texts: OptionTexts) -> Any:
        """Returns an instance of the class, or raises `ValueError` for a bad option."""
        return self.cls(**{opt.field: opt.read(texts[opt.flag]) for opt in self.options})

    def check(self, texts: OptionTexts) -> str:
        """Returns what is wrong with the options, which is empty if nothing is."""
        try:
            self.build(texts)
        except ValueError as problem:
            return f"{self.name} {problem}"
        return ""

    def run(self, op: ir.Operation, texts: OptionTexts) -> bool:
        """Runs the pass, and says whether it succeeded. A failure goes to MLIR's diagnostics."""
        location = op.location
        try:
            with op.context, location:
                self.build(texts).run(op)
        except OpError as error:
            error.emit()
        except (KeyboardInterrupt, SystemExit) as interrupt:  # It cannot unwind through MLIR.
            _interrupts[op.context] = interrupt
        except Exception as error:  # A bug in the pass: show its author where.
            notes = [
                (ir.Location.file(frame.filename, frame.lineno or 0, 1, op.context), frame.name)
                for frame in reversed(traceback.extract_tb(error.__traceback__)[1:])
            ]
            message = f"pass {self.name} raised {describe_exception(error)}"
            bridge.emit_error(location, message, notes)
        else:
            return True
        return False


PASSES: dict[str, RegisteredPass] = {}
_interrupts: dict[ir.Context, BaseException] = {}
"""For each context, what has interrupted a pass in it and is yet to be raised."""


def raise_pending_interrupt(context: ir.Context | None = None) -> None:
    """Raises the Ctrl-C or `sys.exit` that has stopped a pass in this context, or in any."""
    for interrupted in list(_interrupts):
        if context is None or context is interrupted:
            raise _interrupts.pop(interrupted) from None


@dataclass_transform(frozen_default=True)
def register_pass(name: str, on: str = "builtin.module") -> Callable[[type[P]], type[P]]:
    """Makes a class the pass `--name`, which calls its `run` method on each `on` op.

    The class becomes a frozen dataclass whose fields are the options. The first line of its
    docstring is the summary in `--help`. A `ValueError` from `__post_init__` refuses the options.
    """

    def register(cls: type[P]) -> type[P]:
        entry = _add_entry(name, on, cls)
        bridge.register_pass(name, entry.summary, on, entry.specs, entry.check, entry.run)
        return cls

    return register


@dataclass_transform(frozen_default=True)
def register_pipeline(name: str) -> Callable[[type[T]], type[T]]:
    """Like `register_pass`, for a class whose `expand` method gives a textual pipeline."""

    def register(cls: type[T]) -> type[T]:
        entry = _add_entry(name, "builtin.module", cls)
        bridge.register_pipeline(
            name, entry.summary, entry.specs, entry.check, lambda texts: entry.build(texts).expand()
        )
        return cls

    return register


def _add_entry(name: str, anchor: str, cls: type) -> RegisteredPass:
    if not re.fullmatch(r"\w[\w-]*", name):
        raise ValueError(f"a pass's name has only letters, digits and dashes, unlike {name!r}")
    if bridge.is_registered_pass(name):
        raise ValueError(f"there already is a pass named {name}")
    # Making a dataclass is slow, and most of our passes only inherit their options.
    adds_options = bool(cls.__annotations__) or "__post_init__" in vars(cls)
    is_complete = "__dataclass_fields__" in vars(cls) or not adds_options
    if not (dataclasses.is_dataclass(cls) and is_complete):
        dataclasses.dataclass(frozen=True)(cls)
    PASSES[name] = RegisteredPass(name, anchor, cls, options_of(cls))
    return PASSES[name]


def load_passes(path: str) -> None:
    """Runs a user's Python file, which registers passes."""
    try:
        runpy.run_path(path)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == path]
        where = f"{path}:{lines[-1]}" if lines else path
        raise MosaicError.at(where, f"cannot load passes: {describe_exception(error)}") from None
