"""Upstream ops as MLIR 23 and later print them."""

from mosaic_opt.serde.compat import upstream
from mosaic_opt.serde.compat.tokens import OpText, Rules, TextError

rewrites = Rules()


@rewrites("vector.extract_strided_slice", "vector.insert_strided_slice")
def slice_lists_without_braces(op: OpText) -> None:
    lists = [token for token in op.head if not token.text.startswith("{")]
    start = next((i for i, token in enumerate(lists) if token.text == "offsets"), None)
    if start is not None:
        op.replace(lists[start], lists[-1])
        op.add_attribute(op.joined(lists[start:]))


@rewrites(
    *("vector.load", "vector.store", "memref.load", "memref.store"),
    *("memref.alloc", "memref.alloca"),
    if_any=("alignment", "nontemporal", "invariant"),
)
def access_flags_outside_the_dictionary(op: OpText) -> None:
    """Reads both `alignment = 8` and `alignment(8)`."""
    for i, key in enumerate(op.head[:-1]):
        if key.text in ("alignment", "nontemporal", "invariant"):
            value = op.head[min(i + 2, len(op.head) - 1) if op.head[i + 1].text == "=" else i + 1]
            op.replace(key, value)
            op.add_attribute(f"{key.text} = {op.joined([value]).strip('()')}")


@rewrites(*upstream.ROUNDING_OPS, if_any=(*upstream.ROUNDING_MODES, "roundingmode"))
def rounding_modes(op: OpText) -> None:
    for token in op.head:
        if token.text in upstream.ROUNDING_MODES:
            _refuse_if(token.text != upstream.ROUNDING_MODES[0], op, f"rounding {token.text}")
            op.replace(token, token)
    if mode := op.take_property("roundingmode") or op.attribute("roundingmode"):
        is_default = len(mode) > 2 and mode[2].text == "0"
        _refuse_if(not is_default, op, "a rounding mode other than to_nearest_even")


@rewrites("scf.parallel", if_any=("unsignedCmp",))
def unsigned_bounds(op: OpText) -> None:
    _refuse_if(op.attribute("unsignedCmp") is not None, op, "unsigned bounds")


@rewrites(*upstream.PROMISES, if_any=("nneg", "nonNeg", "invariant", "dlti", "fastmath ="))
def promises_become_discardable(op: OpText) -> None:
    key = upstream.PROMISES[op.name]
    if (entry := op.take_property(key)) and not op.joined(entry).endswith("fastmath<none>"):
        op.add_attribute(op.joined(entry))
    for token in op.head:
        if token.text == "nneg":
            op.replace(token, token)
            op.add_attribute(key)


@rewrites("vector.multi_reduction", if_any=("fastmath<",))
def fastmath_on_reductions(op: OpText) -> None:
    for keyword, flags in zip(op.head, op.head[1:], strict=False):
        if keyword.text == "fastmath":
            # This op's dictionary stands right here, before the dimensions.
            entry = f"fastmath = #arith.fastmath{op.joined([flags])}"
            others = [token for token in op.head if token.text.startswith("{")]
            entries = ", ".join([entry, *(op.joined([token])[1:-1] for token in others)])
            op.replace(keyword, others[0] if others else flags, f"{{{entries}}}")


def _refuse_if(condition: bool, op: OpText, what: str) -> None:
    if condition:
        raise TextError(op.name_token.start, upstream.cannot_express(op.name, what))
