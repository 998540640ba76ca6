"""Upstream ops as MLIR 23 and later print them."""

from mosaic_opt.serde.compat import upstream
from mosaic_opt.serde.compat.tokens import OpText, Rules, TextError

rewrites = Rules()


@rewrites("vector.extract_strided_slice", "vector.insert_strided_slice")
def slice_lists_without_braces(op: OpText) -> None:
    """Moves `offsets = [...], sizes = [...], strides = [...]` into the dictionary."""
    lists = [token for token in op.head if not token.text.startswith("{")]
    start = next((i for i, token in enumerate(lists) if token.text == "offsets"), None)
    if start is not None:
        op.replace(lists[start], lists[-1])
        op.add_attribute(op.text_of(lists[start:]))


@rewrites(
    *("vector.load", "vector.store", "memref.load", "memref.store"),
    *("memref.alloc", "memref.alloca"),
    if_any=("alignment", "nontemporal", "invariant"),
)
def access_flags_outside_the_dictionary(op: OpText) -> None:
    """Moves a flag into the dictionary, from both `alignment = 8` and `alignment(8)`."""
    for position, key in enumerate(op.head[:-1]):
        if key.text not in ("alignment", "nontemporal", "invariant"):
            continue
        value = op.head[position + 1]
        if value.text == "=" and position + 2 < len(op.head):
            value = op.head[position + 2]
        op.replace(key, value)
        op.add_attribute(f"{key.text} = {op.text_of([value]).strip('()')}")


@rewrites(*upstream.ROUNDING_OPS, if_any=(*upstream.ROUNDING_MODES, "roundingmode"))
def rounding_modes(op: OpText) -> None:
    """Drops the default rounding mode, and refuses any other."""
    for token in op.head:
        if token.text in upstream.ROUNDING_MODES:
            _refuse_if(token.text != upstream.ROUNDING_MODES[0], op, f"rounding {token.text}")
            op.replace(token, token)
    if mode := op.take_property("roundingmode") or op.attribute("roundingmode"):
        is_default = len(mode) > 2 and mode[2].text == "0"
        _refuse_if(not is_default, op, "a rounding mode other than to_nearest_even")


@rewrites("scf.parallel", if_any=("unsignedCmp",))
def unsigned_bounds(op: OpText) -> None:
    """Refuses a loop that MLIR 22 would take for signed."""
    _refuse_if(op.attribute("unsignedCmp") is not None, op, "unsigned bounds")


@rewrites(*upstream.PROMISES, if_any=("nneg", "nonNeg", "invariant", "dlti", "fastmath ="))
def promises_become_discardable(op: OpText) -> None:
    """Keeps a property such as `nneg` as a discardable attribute, so that it is written back."""
    key = upstream.PROMISES[op.name]
    if (entry := op.take_property(key)) and not op.text_of(entry).endswith("fastmath<none>"):
        op.add_attribute(op.text_of(entry))
    for token in op.head:
        if token.text == "nneg":
            op.replace(token, token)
            op.add_attribute(key)


@rewrites("vector.multi_reduction", if_any=("fastmath<",))
def fastmath_on_reductions(op: OpText) -> None:
    """Moves `fastmath<...>` into the dictionary."""
    for keyword, flags in zip(op.head, op.head[1:], strict=False):
        if keyword.text == "fastmath":
            # This op's dictionary stands right here, before the dimensions.
            entry = f"fastmath = #arith.fastmath{op.text_of([flags])}"
            others = [token for token in op.head if token.text.startswith("{")]
            entries = ", ".join([entry, *(op.text_of([token])[1:-1] for token in others)])
            op.replace(keyword, others[0] if others else flags, f"{{{entries}}}")


def _refuse_if(condition: bool, op: OpText, what: str) -> None:
    if condition:
        raise TextError(op.name_token.start, upstream.cannot_express(op.name, what))
