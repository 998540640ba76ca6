"""Finds the operands that a program allocates and never fills, in StableHLO or HLO text.

`lax.empty` becomes a custom call to `AllocateBuffer`. Its result stays undefined through ops that
only rearrange it, and into and out of the functions that it is passed to. Anything else counts as
filling it, and so does a loop that carries it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

_ALLOCATE = b"AllocateBuffer"
_HEAD = 1 << 12
"""How much of a line is read. The rest of a long one is a config or a constant."""
_MAX_ROUNDS = 8
"""Undefined data is followed through this many calls and returns."""

_KEEP_CONTENTS = frozenset(
    b"reshape transpose bitcast bitcast_convert bitcast-convert broadcast broadcast_in_dim slice "
    b"convert copy sharding_constraint Sharding LayoutConstraint annotate_device_placement".split()
)
"""The ops, and the targets of custom calls, whose result is undefined if their operand is."""

_MLIR_FUNCTION = re.compile(rb"\s*func\.func (?:\w+ )?@([^\s(]+)")
_HLO_FUNCTION = re.compile(rb"(?:ENTRY )?%?([\w.-]+) (?:\(.*)?\{\s*$")
_MLIR_OP = re.compile(
    rb'\s*(?:(?P<result>%\w+)(?::\d+)? = )?"?(?:\w+\.)?(?P<op>\w+)"?'
    rb"(?: @(?P<symbol>[^\s(]+))?(?P<operands>[^:{<\[]*)"
)
_HLO_OP = re.compile(
    rb"\s*(?P<root>ROOT )?%?(?P<result>[\w.-]+) = .*? (?P<op>[a-z][\w-]*)"
    rb"\((?P<operands>(?:[^(){}]|\{[^{}]*\})*)\)"
)
_HLO_NOISE = re.compile(rb"/\*.*?\*/|\w+\[[^]]*\](?:\{[^}]*\})?")
"""Comments, and the types that older dumps print before each operand."""
_SYMBOL = re.compile(rb'(?:call_target(?:_name)? ?= ?"|to_apply=%?)([\w.-]+)')


class _Statement(NamedTuple):
    """One op, in terms that suit both languages. A function's first argument is `%arg0`."""

    offset: int
    function: bytes
    result: bytes
    op: bytes
    symbol: bytes
    """The function that it calls, or a custom call's target."""
    operands: list[bytes]


def find_undefined_operands(data: bytes) -> dict[int, list[int]]:
    """Returns the positions of each op's undefined operands, by the offset of the op's line.

    >>> text = b'''func.func @main(%arg0: tensor<f32>) {
    ...   %0 = stablehlo.custom_call @AllocateBuffer() : () -> tensor<8xf32>
    ...   %1 = stablehlo.custom_call @kernel(%arg0, %0) : ...'''
    >>> list(find_undefined_operands(text).values())
    [[1]]
    """
    if _ALLOCATE not in data:
        return {}
    statements = list(_read_statements(data))
    arguments: dict[bytes, set[int]] = {}  # For each function, those that all its callers leave.
    results: dict[bytes, set[int]] = {}
    for _ in range(_MAX_ROUNDS):
        found = _follow(statements, arguments, results)
        before = arguments, results
        arguments, results = {}, {}
        for statement in statements:
            positions = set(found.get(statement.offset, ()))
            if statement.op == b"call":
                arguments[statement.symbol] = arguments.get(statement.symbol, positions) & positions
            elif statement.op == b"return":  # The function's own is the last.
                results[statement.function] = positions
        if (arguments, results) == before:
            break
    return found


def _follow(
    statements: list[_Statement], arguments: dict[bytes, set[int]], results: dict[bytes, set[int]]
) -> dict[int, list[int]]:
    """Goes through the program once, given what is known so far of each function."""
    undefined: dict[bytes, set[bytes]] = defaultdict(set)
    for function, numbers in arguments.items():
        undefined[function] = {b"%%arg%d" % number for number in numbers}
    found = {}
    for offset, function, result, op, symbol, operands in statements:
        values = undefined[function]
        if positions := [number for number, name in enumerate(operands) if name in values]:
            found[offset] = positions
        values.discard(result)  # Regions side by side reuse names.
        keeps = op == b"parameter" or (symbol or op) in _KEEP_CONTENTS
        if symbol == _ALLOCATE or (keeps and positions[:1] == [0]):
            values.add(result)
        elif op == b"call":
            for number in results.get(symbol, ()):
                values.add(b"%b#%d" % (result, number))
                if number == 0:
                    values.add(result)
    return found


def _read_statements(data: bytes) -> Iterator[_Statement]:
    is_hlo, function = b" custom-call(" in data, b""
    for line in re.finditer(rb"[^\n]+", data):
        offset = line.start()
        head = data[offset : min(line.end(), offset + _HEAD)]
        if header := (_HLO_FUNCTION if is_hlo else _MLIR_FUNCTION).match(head):
            function = header[1]
            continue
        found = (_HLO_OP if is_hlo else _MLIR_OP).match(head)
        if not found:
            continue
        op, result = found["op"], found["result"] or b""
        symbol = found.groupdict().get("symbol") or b"".join(_SYMBOL.findall(head)[:1])
        if not is_hlo:
            operands = re.findall(rb"%[\w#]+", found["operands"])
        elif op == b"parameter":
            operands = [b"%arg" + found["operands"]]
        else:
            operands = re.findall(rb"[\w.-]+", _HLO_NOISE.sub(b"", found["operands"]))
        yield _Statement(offset, function, result, op, symbol, operands)
        if is_hlo and found["root"]:
            yield _Statement(line.end(), function, b"", b"return", b"", [result])
