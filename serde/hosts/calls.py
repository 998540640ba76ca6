"""Reads a call's arrays and aliases from the program text around its config.

StableHLO has the types after the config, and HLO has them before it:

    %y = stablehlo.custom_call @f(%x) {backend_config = "..."} : (tensor<8xf32>) -> tensor<8xf32>
    %y = f32[8]{0} custom-call(%x), operand_layout_constraints={f32[8]{0}}, backend_config={...}
"""

import re
from collections.abc import Collection

from mosaic_opt.core.call import Call, CallArray, name_arrays

_REACH = 1 << 16
"""How far from a config to look. A log may have no line breaks, and each search has to be short."""

# These are compiled on first use, which a bare module never comes to.
_STABLEHLO_TYPES = rb" : \((?P<inputs>[^()]*)\) -> (?P<outputs>[^\n]*)"
_STABLEHLO_ARRAY = rb"tensor<(?P<sizes>(?:[\d?]+x)*)(?P<element>[a-z!])"
_STABLEHLO_ALIAS = rb"output_tuple_indices = \[(\d{0,9})\],\s*operand_index = (\d{1,9})"
_SHAPE_OPERANDS = rb"indices_of_shape_operands = dense<([^>]*)>"
_HLO_CALL = b" custom-call("
_HLO_TYPES = (
    rb"(?s) = (?P<outputs>[^=]*?) custom-call\("
    rb".*?operand_layout_constraints=\{(?P<inputs>(?:[^{}]|\{[^{}]*\})*+)\}"
)
_HLO_ARRAY = rb"\b(?P<element>[a-z])\w*\[(?P<sizes>[^]]*)]"
_HLO_ALIASES = rb"output_to_operand_aliasing=\{(.*?\))\}"
_HLO_ALIAS = rb"\{(\d{0,9})\}: \((\d{1,9}),"
_HLO_COMMENT = rb"/\*.*?\*/"


def start_of_call(data: bytes, config_start: int) -> int:
    """Returns the start of the line on which a call begins. In HLO it may have line breaks."""
    limit = max(config_start - _REACH, 0)
    start = data.rfind(b"\n", limit, config_start) + 1
    if not re.search(rb"custom[-_]call", data[max(start, limit) : config_start]):
        call = data.rfind(_HLO_CALL, limit, config_start)
        if call >= 0 and data.find(b"backend_config", call, start) < 0:
            start = data.rfind(b"\n", limit, call) + 1
    return max(start, limit)


def read_call(data: bytes, start: int, end: int, undefined: Collection[int] = ()) -> Call:
    """Returns the call whose config is `data[start:end]`. It has no arrays if the text has none.

    `undefined` has the positions of the operands that the program never fills.

    >>> call = read_call(b"{} : (tensor<?x128xf32>, tensor<ui8>) -> tensor<8xf32>", 0, 2)
    >>> [array.shape for array in call.arrays.values()], call.arrays["in1"].is_unsigned
    ([(None, 128), (), (8,)], True)
    """
    before = data[start_of_call(data, start) : start]
    after = data[end : end + _REACH].partition(b"\n")[0]
    if types := re.search(_STABLEHLO_TYPES, after):
        array_pattern, aliases = _STABLEHLO_ARRAY, re.findall(_STABLEHLO_ALIAS, before + after)
    elif types := re.search(_HLO_TYPES, re.sub(_HLO_COMMENT, b"", before)):
        listed = b"".join(re.findall(_HLO_ALIASES, before + after))
        array_pattern, aliases = _HLO_ARRAY, re.findall(_HLO_ALIAS, listed)
    else:
        return Call()
    inputs = list(map(_read_array, re.finditer(array_pattern, types["inputs"])))
    outputs = list(map(_read_array, re.finditer(array_pattern, types["outputs"])))
    if re.search(_SHAPE_OPERANDS, before + after):
        del inputs[-len(outputs) :]  # Symbolic results have their shapes as the last operands.
    return Call(
        arrays=name_arrays(inputs, outputs),
        aliases={f"out{int(output or 0)}": f"in{int(input)}" for output, input in aliases},
        undefined=frozenset(f"in{position}" for position in undefined),
    )


def _read_array(found: re.Match[bytes]) -> CallArray:
    sizes = (size.strip() for size in re.split(rb"[x,]", found["sizes"]) if size)
    shape = tuple(int(size) if re.fullmatch(rb"\d{1,18}", size) else None for size in sizes)
    return CallArray(shape, is_unsigned=found["element"] == b"u")
