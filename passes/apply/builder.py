"""Emitting vreg ops. Equal ones are emitted once, and constant ones at the top of the function."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

from mosaic_opt.layout.vector import LANES, SUBLANES
from mosaic_opt.mlir import ir
from mosaic_opt.passes.ir_views import dense_array, width_of

WORDS, FLAGS = f"vector<{SUBLANES}x{LANES}xi32>", f"vector<{SUBLANES}x{LANES}xi1>"


def vreg_type(element: str, width: int | None = None) -> str:
    packing = 32 // (width or width_of(element))
    return f"vector<{SUBLANES}x{LANES}x{f'{packing}x' if packing > 1 else ''}{element}>"


class Emitter(Protocol):
    """A `Builder`, or a `Plan` that one will later follow."""

    def op(self, name: str, type: str, *operands: Any, **attributes: str) -> Any: ...


def number(e: Emitter, value: int, type: str = "i32") -> Any:
    return e.op("arith.constant", type, value=f"{value} : {type}")


def splat(e: Emitter, word: int) -> Any:
    signed = (word + (1 << 31)) % (1 << 32) - (1 << 31)
    return e.op("arith.constant", WORDS, value=f"dense<{signed}> : {WORDS}")


def iota(e: Emitter, dim: int) -> Any:
    return e.op("tpu.iota", WORDS, dimensions=dense_array([dim]))


def rotate(e: Emitter, vreg: Any, amount: int, dim: int, type: str = WORDS) -> Any:
    return (
        e.op("tpu.dynamic_rotate", type, vreg, number(e, amount), dimension=f"{dim} : si32")
        if amount
        else vreg
    )


def select(e: Emitter, mask: Any, chosen: Any, other: Any, type: str = WORDS) -> Any:
    return e.op("arith.select", type, mask, chosen, other)


def everywhere(e: Emitter, flag: Any) -> Any:
    """A scalar condition as a mask. libtpu has no select of vregs by a scalar."""
    words = e.op("vector.broadcast", WORDS, e.op("arith.extui", "i32", flag))
    return e.op("arith.cmpi", FLAGS, words, splat(e, 0), predicate="1")


@dataclass
class Scope:
    """Where ops for one enclosing block go, and those that are there."""

    before: ir.Operation
    known: dict[Hashable, list[ir.Value]] = field(default_factory=dict)


class Builder:
    def __init__(self, first: ir.Operation) -> None:
        self.scopes = [Scope(first)]
        self.location = first.location
        self._constants: set[ir.Value] = set()
        self._uncast: dict[ir.Value, ir.Value] = {}
        self._types: dict[str, ir.Type] = {}
        self._attributes: dict[str, ir.Attribute] = {}

    @contextmanager
    def in_scope(self, depth: int) -> Iterator[None]:
        """Emits into an enclosing block, ahead of the op whose region is being lowered."""
        scopes, self.scopes = self.scopes, self.scopes[:depth]
        try:
            yield
        finally:
            self.scopes = scopes

    def type(self, text: str) -> ir.Type:
        if (type := self._types.get(text)) is None:
            type = self._types[text] = ir.Type.parse(text)
        return type

    def effect(
        self,
        name: str,
        types: Sequence[str],
        operands: Sequence[ir.Value],
        scope: Scope | None = None,
        /,
        **attributes: str,
    ) -> list[ir.Value]:
        """Emits an op whether or not there is an equal one."""
        for text in attributes.values():
            if text not in self._attributes:
                self._attributes[text] = ir.Attribute.parse(text)
        parsed = {key: self._attributes[text] for key, text in attributes.items()}
        at = ir.InsertionPoint((scope or self.scopes[-1]).before)
        op = ir.Operation.create(
            name, [self.type(each) for each in types], operands, parsed, loc=self.location, ip=at
        )
        return list(op.results)

    def pure(
        self, name: str, types: Sequence[str], operands: Sequence[ir.Value], **attributes: str
    ) -> list[ir.Value]:
        key = name, tuple(types), tuple(attributes.items()), tuple(operands)
        for scope in self.scopes:
            if (results := scope.known.get(key)) is not None:
                return results
        is_constant = all(each in self._constants for each in operands)
        scope = self.scopes[0 if is_constant else -1]
        results = scope.known[key] = self.effect(name, types, operands, scope, **attributes)
        if is_constant:
            self._constants.update(results)
        return results

    def op(self, name: str, type: str, *operands: ir.Value, **attributes: str) -> ir.Value:
        if name == "tpu.bitcast_vreg":
            return self.cast(operands[0], type)
        return self.pure(name, [type], operands, **attributes)[0]

    def cast(self, vreg: ir.Value, type: str) -> ir.Value:
        if vreg.type == self.type(type):
            return vreg
        source = self._uncast.get(vreg, vreg)
        if source.type == self.type(type):
            return source
        result = self.pure("tpu.bitcast_vreg", [type], [source])[0]
        self._uncast[result] = source
        return result
