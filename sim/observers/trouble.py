"""Finds the op that makes the first NaN, the first infinity, and the first narrow overflow."""

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from mosaic_opt.core.ir import nested_ops
from mosaic_opt.mlir import ir
from mosaic_opt.sim.elements import Array, Element
from mosaic_opt.sim.errors import Moment, format_index
from mosaic_opt.sim.interpreter import Compute, Frame, Op
from mosaic_opt.sim.observers.observer import Observer, after, given_elements
from mosaic_opt.sim.values import Value

_EXACT: dict[str, Callable[..., Array]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.trunci": lambda number: number,
    "arith.fptosi": np.trunc,
}
"""What these ops would give if their results had any number of bits."""
_NARROW = range(2, 32)
_TESTS = {"NaN": np.isnan, "infinity": np.isinf}
_MOVES = "load", "ld.", "bitcast", "shfl"
"""The name of an op has one of these if it gives a float that it has not computed."""


def _float_constants(module: ir.Operation) -> Iterator[float]:
    for op in nested_ops(module):
        if not op.name.endswith(".constant"):
            continue
        value = op.attributes["value"]
        if isinstance(value, ir.DenseElementsAttr) and value.is_splat:
            value = value.get_splat_value()
        if isinstance(value, ir.FloatAttr):
            yield value.value


def _numbers(frame: Frame, value: Value, element: Element) -> tuple[Array, Array]:
    """Returns a value's numbers, and which of them count: those that are defined and in use."""
    value = value.peek()
    counts = (value.full_shadow() == 0) & frame.agent.lanes_in_use()
    return element.number(np.asarray(value.bits)), counts


class Trouble(Observer):
    """Constants do not count, so neither does the `-inf` of a mask, nor what is made from it.

    Such a constant may come back from memory or through a bitcast. So in a kernel that has one, no
    load or bitcast counts for its kind, unless an input has that kind too.
    """

    def __init__(self, module: ir.Operation, inputs: Sequence[Array]) -> None:
        constants = np.array(list(_float_constants(module)))
        self._of_constants = {
            kind
            for kind, test in _TESTS.items()
            if test(constants).any() and not any(test(array).any() for array in inputs)
        }
        self.found: dict[str, tuple[Moment, str]] = {}
        """For each kind that has occurred, in their order, where and what was said of it."""

    def wrap(self, op: Op, compute: Compute) -> Compute:
        elements, only_passes_on = given_elements(op), op.name.startswith(("scf.", "llvm.extractv"))
        if only_passes_on or not elements or not len(op.source.operands):
            return compute
        if op.name in _EXACT and op.result.element.width in _NARROW:
            return after(compute, lambda *seen: self._check_integers(op, *seen))
        if any(element.float_type for element in elements):
            return after(compute, lambda *seen: self._check_floats(op, elements, *seen))
        return compute

    def _note(self, frame: Frame, op: Op, kind: str, flags: Array, verb: str, why: str) -> None:
        where = np.unravel_index(np.argmax(flags), flags.shape)
        place = f" at {format_index(where)}" if where else ""
        moment = frame.agent.moment()._replace(site=op.site)
        self.found[kind] = moment, f"{verb} the first {kind}{place}{why}"

    def _sources(self, frame: Frame, op: Op, operands: Sequence[Any]) -> list[Array]:
        return [
            _numbers(frame, value, op.type(source).element)[0]
            for value, source in zip(operands, op.source.operands, strict=True)
            if isinstance(value, Value)
        ]

    def _check_floats(
        self,
        op: Op,
        elements: Sequence[Element],
        frame: Frame,
        operands: Sequence[Any],
        results: list[Any],
    ) -> None:
        for result, element in zip(results, elements, strict=True):
            if not isinstance(result, Value) or not element.float_type:
                continue
            numbers, counts = _numbers(frame, result, element)
            for kind, test in _TESTS.items():
                if kind in self._of_constants and any(word in op.name for word in _MOVES):
                    continue
                if kind in self.found or not (flags := test(numbers) & counts).any():
                    continue
                sources = [x for x in self._sources(frame, op, operands) if x.dtype.kind == "f"]
                if not any(test(source).any() for source in sources):
                    verb = "loads" if "load" in op.name else "makes"
                    self._note(frame, op, kind, flags, verb, _describe(op, sources, flags))

    def _check_integers(
        self, op: Op, frame: Frame, operands: Sequence[Any], results: list[Any]
    ) -> None:
        """Integers have no sign in the IR, so they are read as signed."""
        kind, element = "narrow integer overflow", op.result.element
        if kind not in self.found:
            sources, (numbers, counts) = (
                self._sources(frame, op, operands),
                _numbers(frame, results[0], element),
            )
            exact = _EXACT[op.name](*(source.astype(np.float64) for source in sources))
            if (flags := (exact != numbers) & counts).any():
                why = f"{_describe(op, sources, flags)}, which does not fit a signed {element.name}"
                self._note(frame, op, kind, flags, "makes", why)


def _describe(op: Op, sources: Sequence[Array], flags: Array) -> str:
    """Names the operands of the first flagged element, if the op is elementwise."""
    is_elementwise = op.name.startswith(("arith.", "math.", "tt.precise", "tpu.reciprocal"))
    if not is_elementwise or not sources or any(x.shape != flags.shape for x in sources):
        return ""
    numbers = (source.flat[np.argmax(flags)] for source in sources)
    texts = (f"{number:g}" if number.dtype.kind == "f" else str(number) for number in numbers)
    return f", from {' and '.join(texts)}"
