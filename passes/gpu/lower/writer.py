"""Writes the ops of a single thread: arithmetic that folds constants, registers, and PTX."""

import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

from mosaic_opt.core.ir import AnyOp, constant_integer, element_type, is_vector, shape_of
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import llvm
from mosaic_opt.passes.rewrite import OpWriter, integer_type, vector_type

Int = int | ir.Value
"""An integer that is known now, or else the value that has it when the kernel runs."""
Flag = bool | ir.Value
CAST = "builtin.unrealized_conversion_cast"
WORD = 32
"""The bits of a register."""


class Refusal(Exception):
    """An op cannot be lowered. The text is a phrase that follows the op's name."""


def require(condition: object, phrase: str) -> None:
    if not condition:
        raise Refusal(phrase)


def bit_width(type: ir.Type) -> int:
    if not isinstance(type, ir.IntegerType | ir.FloatType) or type.width.bit_count() != 1:
        raise Refusal(f"cannot be lowered for elements of {type}")
    require(type.width <= 2 * WORD, f"cannot be lowered for elements of {type}")
    return type.width


def pointer_type(space: int = 0) -> ir.Type:
    return ir.Type.parse(f"!llvm.ptr<{space}>")


class Element(NamedTuple):
    """One element that a thread holds: a scalar, or a position in a short vector."""

    source: ir.Value
    position: int | None = None


def elements_of(*values: ir.Value) -> list[Element]:
    return [
        Element(value, position)
        for value in values
        for position in (range(shape_of(value)[0]) if is_vector(value) else [None])
    ]


class Output(NamedTuple):
    """A register that an instruction writes. If it reads it too, `start` is what it then has."""

    type: ir.Type
    start: ir.Value | None = None


PtxOperand = Int | Output | list[ir.Value] | list[Output]


class Constants:
    """Makes each scalar constant once, ahead of an op that comes before all their uses."""

    def __init__(self, anchor: AnyOp) -> None:
        self._writer = OpWriter(anchor)
        self._made: dict[tuple[ir.Type, str], ir.Value] = {}

    def get(self, type: ir.Type, number: float) -> ir.Value:
        key = (type, repr(number))
        if key not in self._made:
            self._made[key] = self._writer.constant(type, number)
        return self._made[key]


class Writer(OpWriter):
    """Writes ahead of an old op. Its arithmetic takes and gives an `Int`."""

    def __init__(self, old: AnyOp, constants: Constants) -> None:
        super().__init__(old)
        self.constants = constants

    def constant(self, type: ir.Type, number: float) -> ir.Value:
        if isinstance(type, ir.IntegerType) and type.width > 1:
            half = 1 << type.width - 1
            number = (int(number) + half) % (2 * half) - half
        return self.constants.get(type, number)

    def value(self, number: Int, width: int = WORD) -> ir.Value:
        """Returns an integer as a value of some width. A narrower one is taken to be signed."""
        if isinstance(number, int):
            return self.constant(integer_type(width), number)
        return self.resize(number, integer_type(width))

    def integer(self, value: Int, width: int = WORD) -> Int:
        """Returns an index or an integer of the old ops, as a number if it is a constant."""
        number = value if isinstance(value, int) else constant_integer(value)
        return self.value(value, width) if number is None else number

    def _binary(self, name: str, fold: Callable[[int, int], int], lhs: Int, rhs: Int) -> Int:
        if isinstance(lhs, int) and isinstance(rhs, int):
            return fold(lhs, rhs)
        width = max(bit_width(x.type) for x in (lhs, rhs) if not isinstance(x, int))
        return self.same(f"arith.{name}", self.value(lhs, width), self.value(rhs, width))

    def add(self, *terms: Int) -> Int:
        known = sum(term for term in terms if isinstance(term, int))
        values = [term for term in terms if not isinstance(term, int)]
        if not values:
            return known
        total: Int = values[0]
        for value in values[1:]:
            total = self._binary("addi", operator.add, total, value)
        return self._binary("addi", operator.add, total, known) if known else total

    def multiply(self, lhs: Int, factor: int) -> Int:
        if factor in (0, 1):
            return lhs if factor else 0
        return self._binary("muli", operator.mul, lhs, factor)

    def divide(self, lhs: Int, divisor: int) -> Int:
        """Divides a number that is not negative, or else is a multiple of the divisor."""
        if divisor == 1:
            return lhs
        if divisor.bit_count() == 1:
            return self._binary("shrsi", operator.rshift, lhs, divisor.bit_length() - 1)
        return self._binary("divsi", operator.floordiv, lhs, divisor)

    def remainder(self, lhs: Int, divisor: int) -> Int:
        if divisor.bit_count() == 1:
            return self.mask(lhs, divisor - 1)
        return self._binary("remui", operator.mod, lhs, divisor)

    def mask(self, lhs: Int, bits: int) -> Int:
        return self._binary("andi", operator.and_, lhs, bits) if bits else 0

    def xor(self, lhs: Int, rhs: Int) -> Int:
        return self._binary("xori", operator.xor, lhs, rhs)

    def shift_left(self, lhs: Int, count: Int) -> Int:
        return self._binary("shli", operator.lshift, lhs, count)

    def flag_value(self, flag: Flag) -> ir.Value:
        return self.constant(integer_type(1), flag) if isinstance(flag, bool) else flag

    def both(self, *flags: Flag | None) -> Flag:
        """Returns whether all the flags are true. None stands for one that an op leaves out."""
        if any(flag is False for flag in flags):
            return False
        values = [flag for flag in flags if isinstance(flag, ir.Value)]
        while len(values) > 1:
            values.append(self.same("arith.andi", values.pop(), values.pop()))
        return values[0] if values else True

    def guard(self, flag: Flag) -> ir.Operation:
        """Returns an op ahead of which to write what only threads with the flag set do."""
        if flag is True:
            return self.old
        condition = self.flag_value(flag)
        location, ip = self.old.location, ir.InsertionPoint(self.old)
        branch = ir.Operation.create("scf.if", [], [condition], regions=2, loc=location, ip=ip)
        inside = ir.InsertionPoint(branch.regions[0].blocks.append())
        return ir.Operation.create("scf.yield", loc=location, ip=inside)

    def offset_pointer(self, pointer: ir.Value, offset: Int) -> ir.Value:
        """Returns the pointer that is some bytes further on."""
        if isinstance(offset, int) and not offset:
            return pointer
        is_short = isinstance(offset, int) and abs(offset) < 1 << 27  # An op holds 28 bits.
        index = offset if is_short else ir.ShapedType.get_dynamic_size() >> WORD
        return self.op(
            "llvm.getelementptr",
            pointer.type,
            pointer,
            *([] if is_short else [self.value(offset, 64)]),
            rawConstantIndices=ir.DenseI32ArrayAttr.get([index]),
            elem_type=ir.TypeAttr.get(integer_type(8)),
        )

    def scalar(self, element: Element) -> ir.Value:
        source, position = element
        return source if position is None else self.extract(source, [position])

    def pack(self, elements: Sequence[Element]) -> ir.Value:
        """Returns a vector of the elements. That takes no op if one vector has just these."""
        first, *others = sources = list(dict.fromkeys(element.source for element in elements))
        type = vector_type([len(elements)], element_type(first))
        if is_vector(first) and list(elements) == elements_of(first):
            return first
        if len(sources) > 2 or not all(map(is_vector, sources)):
            return self.op("vector.from_elements", type, *map(self.scalar, elements))
        count = shape_of(first)[0]
        mask = [(position or 0) + count * (source != first) for source, position in elements]
        second = others[0] if others else first
        return self.op("vector.shuffle", type, first, second, mask=ir.DenseI64ArrayAttr.get(mask))

    def to_word(self, elements: Sequence[Element]) -> ir.Value:
        """Returns an integer with the bits of narrow elements, or a lone wide one as it is."""
        width = bit_width(element_type(elements[0].source))
        if len(elements) == 1:
            lone = self.scalar(elements[0])
            return lone if width >= WORD else self.bitcast(lone, integer_type(width))
        type = vector_type([1], integer_type(width * len(elements)))
        return self.extract(self.op("vector.bitcast", type, self.pack(elements)), [0])

    def to_words(self, elements: Sequence[Element]) -> list[ir.Value]:
        """Packs elements into as few registers as hold them. The last may be narrower."""
        words, start = [], 0
        width = bit_width(element_type(elements[0].source))
        while start < len(elements):
            count = min(elements_per_word(width), 1 << (len(elements) - start).bit_length() - 1)
            words.append(self.to_word(elements[start : start + count]))
            start += count
        return words

    def from_words(self, words: Sequence[ir.Value], type: ir.Type) -> list[Element]:
        """Undoes `to_words`."""
        elements = []
        for word in words:
            count = bit_width(word.type) // bit_width(type)
            if count == 1:
                elements.append(Element(self.bitcast(word, type)))
                continue
            vector = self.op(
                "vector.bitcast", vector_type([count], type), self.broadcast(word, (1,))
            )
            elements += elements_of(vector)
        return elements

    def ptx(
        self,
        template: str,
        *operands: PtxOperand,
        when: Flag = True,
        is_pure: bool = False,
    ) -> list[ir.Value]:
        """Writes inline PTX, and returns its outputs. Each `?` stands for the next operand.

        A number is written out, and a list is put in braces. So `("st.v2.b32 [?], ?;", p, [x, y])`
        gives `st.v2.b32 [$0], {$1, $2};`. With `when`, the PTX must be a single statement.
        """
        if when is False:
            return []
        if when is not True:
            template, operands = f"@? {template}", (when, *operands)
        groups: list[Sequence[Int | Output]] = [x if isinstance(x, list) else [x] for x in operands]
        outputs = [x for group in groups for x in group if isinstance(x, Output)]
        inputs = [output.start for output in outputs if output.start is not None]
        constraints = [f"={_constraint(output.type)}" for output in outputs]
        constraints += [str(n) for n, output in enumerate(outputs) if output.start is not None]
        output_numbers = iter(range(len(outputs)))

        def spell(operand: Int | Output) -> str:
            if isinstance(operand, int):
                return str(operand) if operand < 1 << 12 else f"{operand:#010x}"
            if isinstance(operand, Output):
                return f"${next(output_numbers)}"
            inputs.append(operand)
            constraints.append(_constraint(operand.type))
            return f"${len(constraints) - 1}"

        text, *pieces = template.split("?")
        for operand, group, piece in zip(operands, groups, pieces, strict=True):
            spelled = ", ".join(map(spell, group))
            text += (f"{{{spelled}}}" if group is operand else spelled) + piece
        types = [output.type for output in outputs]
        return self.assembly(text, ",".join(constraints), types, inputs, is_pure=is_pure)

    def assembly(
        self,
        text: str,
        constraints: str,
        types: Sequence[ir.Type],
        inputs: Sequence[ir.Value],
        *,
        is_pure: bool = False,
    ) -> list[ir.Value]:
        attributes: dict[str, ir.Attribute] = {
            "asm_string": ir.StringAttr.get(text),
            "constraints": ir.StringAttr.get(constraints),
        }
        if not is_pure:
            attributes["has_side_effects"] = ir.UnitAttr.get()
        if len(types) < 2:
            return list(self.create("llvm.inline_asm", types, inputs, attributes).results)
        struct = ir.Type.parse(f"!llvm.struct<({', '.join(map(str, types))})>")
        return self.fields(
            self.create("llvm.inline_asm", [struct], inputs, attributes).result, types
        )

    def fields(self, struct: ir.Value, types: Sequence[ir.Type]) -> list[ir.Value]:
        return [
            self.op("llvm.extractvalue", type, struct, position=ir.DenseI64ArrayAttr.get([number]))
            for number, type in enumerate(types)
        ]

    def pin(self, word: ir.Value) -> ir.Value:
        """Returns a value that LLVM must have in a register here, and may not use any earlier."""
        if isinstance(word.type, ir.IntegerType) and 1 < word.type.width < 16:
            wide = self.pin(self.resize(word, integer_type(16), signed=False))
            return self.resize(wide, word.type)
        return self.assembly("", f"={_constraint(word.type)},0", [word.type], [word])[0]


def elements_per_word(width: int) -> int:
    """Flags are not packed, since each has a predicate register."""
    return 1 if width == 1 else max(WORD // width, 1)


def _constraint(type: ir.Type) -> str:
    if isinstance(type, llvm.PointerType):
        return "l"
    if isinstance(type, ir.F32Type | ir.F64Type):
        return "f" if type.width == WORD else "d"
    return {1: "b", 16: "h", 32: "r", 64: "l"}[bit_width(type)]
