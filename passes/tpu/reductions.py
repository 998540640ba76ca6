"""The kinds of reduction, in 32 bits."""

from mosaic_opt.passes.tpu.ir_views import is_float

_FLOAT = {
    "sum": "addf",
    "add": "addf",
    "mul": "mulf",
    "max": "maximumf",
    "min": "minimumf",
    "maxf": "maximumf",
    "minf": "minimumf",
}
_INTEGER = {
    "sum": "addi",
    "add": "addi",
    "mul": "muli",
    "max": "maxsi",
    "min": "minsi",
    "and": "andi",
    "or": "ori",
    "xor": "xori",
}
_NEUTRAL = {
    **dict.fromkeys(("addf", "addi", "ori", "xori", "maxui"), 0),
    **dict.fromkeys(("maximumf", "maxnumf"), 0xFF800000),
    **dict.fromkeys(("minimumf", "minnumf"), 0x7F800000),
    **dict.fromkeys(("andi", "minui"), 0xFFFFFFFF),
    "mulf": 0x3F800000,
    "muli": 1,
    "maxsi": 0x80000000,
    "minsi": 0x7FFFFFFF,
}


def combiner(kind: str, element: str) -> str:
    """The op that combines two elements, for a kind of `tpu` or of `vector`."""
    return f"arith.{(_FLOAT if is_float(element) else _INTEGER).get(kind, kind)}"


def neutral_bits(combiner: str) -> int:
    return _NEUTRAL[combiner.removeprefix("arith.")]
