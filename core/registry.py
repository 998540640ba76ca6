"""Python classes as ordinary MLIR passes."""

import dataclasses
import re
import runpy
import traceback
from collections.abc import Callable
from typing import Any, Protocol, TypeVar, dataclass_transform

from mosaic_opt.core.diagnostics import MosaicError, OpError
from mosaic_opt.core.ir import bridge
from mosaic_opt.core.options import Option, option, options_of
from mosaic_opt.mlir import ir

__all__ = ["PASSES", "load_passes", "option", "register_pass", "register_pipeline"]


class Pass(Protocol):
    def run(self, op: ir.Operation) -> None: ...


P = TypeVar("P", bound=Pass)
T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class RegisteredPass:
    name: str
    anchor: str
    cls: type[Any]
    options: list[Option]

    @property
    def summary(self) -> str:
        return (self.cls.__doc__ or "").strip().partition("\n")[0]

    @property
    def specs(self) -> list[tuple[str, str, str, str]]:
        return [(each.flag, each.kind, each.default_text, each.help) for each in self.options]

    def build(self, texts: dict[str, str]) -> Any:
        return self.cls(**{each.field: each.read(texts[each.flag]) for each in self.options})

    def check(self, texts: dict[str, str]) -> str:
        try:
            self.build(texts)
        except ValueError as problem:
            return f"{self.name} {problem}"
        return ""

    def run(self, op: ir.Operation, texts: dict[str, str]) -> bool:
        location = op.location
        try:
            with op.context, location:
                self.build(texts).run(op)
        except OpError as error:
            bridge.emit_error(error.location, str(error), error.notes)
        except Exception as error:  # A bug in the pass: show its author where.
            notes = [
                (ir.Location.file(frame.filename, frame.lineno or 0, 1, op.context), frame.name)
                for frame in reversed(traceback.extract_tb(error.__traceback__)[1:])
            ]
            bridge.emit_error(location, f"pass {self.name} raised {_describe(error)}", notes)
        else:
            return True
        return False


PASSES: dict[str, RegisteredPass] = {}


@dataclass_transform(frozen_default=True)
def register_pass(name: str, on: str = "builtin.module") -> Callable[[type[P]], type[P]]:
    """Makes a class the pass `--name`, which calls its `run` method on each `on` op.

    The class becomes a frozen dataclass whose fields are the options. The first line of its
    docstring is the summary in `--help`. A `ValueError` from `__post_init__` refuses the options.
    """

    def register(cls: type[P]) -> type[P]:
        entry = _enter(name, on, cls)
        bridge.register_pass(name, entry.summary, on, entry.specs, entry.check, entry.run)
        return cls

    return register


@dataclass_transform(frozen_default=True)
def register_pipeline(name: str) -> Callable[[type[T]], type[T]]:
    """Like `register_pass`, for a class whose `expand` method gives a textual pipeline."""

    def register(cls: type[T]) -> type[T]:
        entry = _enter(name, "builtin.module", cls)
        bridge.register_pipeline(
            name, entry.summary, entry.specs, entry.check, lambda texts: entry.build(texts).expand()
        )
        return cls

    return register


def _enter(name: str, anchor: str, cls: type) -> RegisteredPass:
    if not re.fullmatch(r"\w[\w-]*", name):
        raise ValueError(f"a pass's name has only letters, digits and dashes, unlike {name!r}")
    if bridge.is_registered_pass(name):
        raise ValueError(f"there already is a pass named {name}")
    if "__dataclass_fields__" not in vars(cls):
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
        raise MosaicError.at(where, f"cannot load passes: {_describe(error)}") from None


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
