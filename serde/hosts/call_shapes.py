"""The shapes of a call's operands and results, from the line of text that has its config.

StableHLO has the types after the config, and HLO before it:

    stablehlo.custom_call @f(%x) {backend_config = "..."} : (tensor<8x128xf32>) -> tensor<8xf32>
    %y = f32[8]{0} custom-call(%x), operand_layout_constraints={f32[8,128]{1,0}}, backend_config=...
"""

import re

from mosaic_opt.core.kernel import Call

_REACH = 1 << 16
"""How far from a config to look. A log may have no line breaks, and each search has to be short."""

# These are compiled on first use, which a bare module never comes to.
_STABLEHLO_TYPES = rb" : \((?P<inputs>[^()]*)\) -> (?P<outputs>[^\n]*)"
_STABLEHLO_SIZES = rb"tensor<([\d?x]*)"
_HLO_TYPES = (
    rb" = (?P<outputs>[^=]*?) custom-call\(.*operand_layout_constraints=\{(?P<inputs>.*?\})\}"
)
_HLO_SIZES = rb"\w\[([^]]*)]"
_STATIC_SIZES = rb"(\d{1,18}[x,]?)*+"


def read_call(data: bytes, start: int, end: int) -> Call | None:
    """Returns the call whose config is `data[start:end]`, if its line gives every size.

    >>> read_call(b"{} : (tensor<8x128xf32>, tensor<i32>) -> tensor<8xf32>", 0, 2)
    Call(inputs=[(8, 128), ()], outputs=[(8,)])
    """
    before = data[max(start - _REACH, 0) : start].rpartition(b"\n")[2]
    after = data[end : end + _REACH].partition(b"\n")[0]
    if types := re.search(_STABLEHLO_TYPES, after):
        sizes_pattern = _STABLEHLO_SIZES
    elif types := re.search(_HLO_TYPES, before):
        sizes_pattern = _HLO_SIZES
    else:
        return None
    inputs = re.findall(sizes_pattern, types["inputs"])
    outputs = re.findall(sizes_pattern, types["outputs"])
    if not all(re.fullmatch(_STATIC_SIZES, sizes) for sizes in (*inputs, *outputs)):
        return None
    return Call(inputs=list(map(_shape, inputs)), outputs=list(map(_shape, outputs)))


def _shape(sizes: bytes) -> tuple[int, ...]:
    return tuple(map(int, re.findall(rb"\d+", sizes)))
