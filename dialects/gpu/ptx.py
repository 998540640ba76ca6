"""Reads the inline PTX of a kernel. It is straight-line code, with registers of its own.

>>> (load,) = parse("{ .reg .b32 x; @!$1 ld.shared.v2.b32 {x, _}, [$0+8]; }")
>>> load.guard, load.is_negated, load.words
('$1', True, ('ld', 'shared', 'v2', 'b32'))
>>> load.operands
(['x', '_'], Address(base='$0', offset=8, coordinates=None))
>>> parse("lop3.b32 $0, $1, 0x0F, 0f3F800000, (0xf0 & 0xcc) ^ 0xaa;")[0].operands
('$0', '$1', 15, 1065353216, 106)
"""

import ast
import operator
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

Scalar = str | int
"""A register's name, such as `$0`, `p` or `%clock`, or the bits of a number."""


class Address(NamedTuple):
    """An operand in square brackets. That of a TMA descriptor also has coordinates."""

    base: Scalar
    offset: int
    coordinates: list[Scalar] | None


Operand = Scalar | list[Scalar] | Address


class Statement(NamedTuple):
    """One instruction."""

    guard: str | None
    """The predicate that says which lanes run it."""
    is_negated: bool
    words: tuple[str, ...]
    """Its opcode and modifiers, which the text joins with dots."""
    operands: tuple[Operand, ...]

    @property
    def name(self) -> str:
        return ".".join(self.words)


class PtxError(Exception):
    """The text is no PTX that we can read. The message quotes the part that is not."""


_COMMENT = r"//[^\n]*|(?s:/\*.*?\*/)"
_STATEMENT = re.compile(
    r"(?s)(?:@(?P<negated>!)?(?P<guard>[\w$%]+)\s+)?(?P<name>[a-z][\w:]*(?:\.[\w:]+)*+)(?P<rest>.*)"
)
_OPERAND = re.compile(r"\s*(\[[^][]*\]|\{[^{}]*\}|[^][{},]+?)\s*(?:,|\Z)")
_REGISTER = re.compile(r"\$\d{1,4}|%?[A-Za-z_][\w.]*")
_MAX_EXPRESSION = 200
_OPERATORS: dict[type, Callable[..., int]] = {
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.USub: operator.neg,
    ast.Invert: operator.invert,
}


@lru_cache(maxsize=1024)
def parse(text: str) -> tuple[Statement, ...]:
    """Returns the instructions. The declarations say nothing that the instructions do not."""
    statements = []
    for part in re.sub(_COMMENT, "", text).split(";"):
        part = part.lstrip("{} \t\r\n").rstrip()
        if not part or part.startswith(".reg"):
            continue
        if not (found := _STATEMENT.fullmatch(part)):
            raise PtxError(part)
        words, operands = found["name"].split("."), _split(found["rest"].strip())
        statements.append(
            Statement(
                found["guard"],
                bool(found["negated"]),
                tuple(words),
                tuple(map(_read_operand, operands)),
            )
        )
    return tuple(statements)


def _split(text: str) -> list[str]:
    """Splits at the commas that are in no brackets."""
    parts, position = [], 0
    while position < len(text):
        if not (found := _OPERAND.match(text, position)):
            raise PtxError(text)
        parts.append(found[1])
        position = found.end()
    return parts


def _read_operand(text: str) -> Operand:
    if text.startswith("{"):
        return _read_list(text)
    if not text.startswith("["):
        return _read_scalar(text)
    first, *others = _split(text[1:-1].strip()) or [""]
    if len(others) > 1 or not all(other.startswith("{") for other in others):
        raise PtxError(text)
    base, _, offset = first.partition("+")
    coordinates = _read_list(others[0]) if others else None
    return Address(_read_scalar(base.strip()), _read_number(offset.strip() or "0"), coordinates)


def _read_list(text: str) -> list[Scalar]:
    return list(map(_read_scalar, _split(text[1:-1].strip())))


def _read_scalar(text: str) -> Scalar:
    return text if _REGISTER.fullmatch(text) else _read_number(text)


def _read_number(text: str) -> int:
    """Reads a float that is given by its bits, or an expression of integers."""
    if re.fullmatch(r"0[fF][0-9a-fA-F]{8}|0[dD][0-9a-fA-F]{16}", text):
        return int(text[2:], 16)

    def evaluate(node: Any) -> int:
        if isinstance(node, ast.Constant) and type(node.value) is int:
            return node.value
        if isinstance(node, ast.UnaryOp):
            return _OPERATORS[type(node.op)](evaluate(node.operand))
        return _OPERATORS[type(node.op)](evaluate(node.left), evaluate(node.right))

    if len(text) > _MAX_EXPRESSION:
        raise PtxError(text)
    try:
        return evaluate(ast.parse(text.removesuffix("U"), mode="eval").body)
    except (AttributeError, KeyError, SyntaxError, ValueError):
        raise PtxError(text) from None
