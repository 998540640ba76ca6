"""Typed pass options: the fields of a dataclass, to and from the text of a command line."""

import dataclasses
import types
import typing
from collections.abc import Callable
from typing import Any, Literal, TypeVar

T = TypeVar("T")


def option(default: T, help: str) -> T:
    """Declares an option of a pass, with a default, and a line for `--help`."""
    return dataclasses.field(default=default, metadata={"help": help})


@dataclasses.dataclass(frozen=True)
class Option:
    """One option of a pass, as a field of its class declares it."""

    field: str
    kind: str
    """The type, as `--help` shows it."""
    parse: Callable[[str], object]
    default: object
    help: str

    @property
    def flag(self) -> str:
        return self.field.replace("_", "-")

    @property
    def default_text(self) -> str:
        return "" if self.default is dataclasses.MISSING else _format_value(self.default)

    def read(self, text: str) -> object:
        """Returns the value that `text` stands for, or raises a `ValueError` fit to show."""
        if not text and self.default is dataclasses.MISSING:
            raise ValueError(f"needs the option {self.flag}=<{self.kind}>")
        try:
            return self.parse(text)
        except (KeyError, ValueError):
            raise ValueError(f"option {self.flag} takes <{self.kind}>, not '{text}'") from None


def options_of(cls: type) -> list[Option]:
    """Returns an option for each field of a dataclass."""
    hints = typing.get_type_hints(cls)
    options = []
    for field in dataclasses.fields(cls):
        kind, parse = _make_parser(hints[field.name])
        help = field.metadata.get("help", "")
        options.append(
            Option(field=field.name, kind=kind, parse=parse, default=field.default, help=help)
        )
    return options


def _format_value(value: object) -> str:
    if isinstance(value, tuple):
        return ",".join(map(_format_value, value))
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


# As in LLVM, a flag with no value is true.
_BOOLEANS = {"": True, "true": True, "1": True, "false": False, "0": False}


def _make_parser(hint: Any) -> tuple[str, Callable[[str], object]]:
    """Returns what `--help` calls an option's type, and the function that parses it."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if hint is bool:
        return "bool", lambda text: _BOOLEANS[text.lower()]
    if hint in (int, float, str):
        return "string" if hint is str else hint.__name__, hint
    if origin is Literal:
        choices = {_format_value(choice): choice for choice in arguments}
        return "|".join(choices), choices.__getitem__
    if origin is tuple and arguments[1:] == (...,):
        kind, parse = _make_parser(arguments[0])
        return f"{kind},...", lambda text: tuple(map(parse, text.split(","))) if text else ()
    if origin in (types.UnionType, typing.Union) and arguments[1:] == (types.NoneType,):
        kind, parse = _make_parser(arguments[0])
        return kind, lambda text: parse(text) if text else None
    raise TypeError(f"{hint} is no option type: use bool, int, float, str, Literal or a tuple")
