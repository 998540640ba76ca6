"""Ops as older JAX releases print them."""

import re
from itertools import islice

from mosaic_opt.serde.compat.tokens import OpText, Rules, Token, items, tokens

rewrites = Rules()


@rewrites("tpu.iota", "tpu.dynamic_gather")
def one_dimension(op: OpText) -> None:
    """Turns `dimension = 1` and `in 1` into the lists that took their place."""
    if (entry := op.attribute("dimension")) and len(entry) > 2:
        op.replace(entry[0], entry[-1], f"dimensions = array<i32: {entry[2].text}>")
    for keyword, dim in zip(op.head, op.head[1:], strict=False):
        if keyword.text == "in" and dim.text.isdigit():
            op.replace(dim, dim, f"[{dim.text}]")


@rewrites("vector.multi_reduction", if_any=("reduction_dims = [",))
def reduction_dims_in_a_list(op: OpText) -> None:
    """Turns `reduction_dims = [1]` into a dense array."""
    if (entry := op.attribute("reduction_dims")) and entry[-1].text.startswith("["):
        dims = ", ".join(item[0].text for item in items(op.source, entry[-1].start))
        op.replace(entry[-1], entry[-1], f"array<i64: {dims}>" if dims else "array<i64>")


@rewrites("tpu.unpack_subelements", if_any=("sign_extended",))
def sign_extended(op: OpText) -> None:
    """Renames the flag to `integer_extended`."""
    if entry := op.attribute("sign_extended"):
        op.replace(entry[0], entry[0], "integer_extended")


@rewrites("tpu.create_subelement_mask")
def subelement_count(op: OpText) -> None:
    """Drops the count of subelements, which repeats what the result's type says."""
    if len(op.head) >= 5 and op.head[3].text == ",":
        op.replace(op.head[3], op.head[4])


@rewrites("tpu.pack_vmsk")
def trailing_comma(op: OpText) -> None:
    """Drops the comma that was printed after the last operand."""
    operands = [token for token in op.head if token.text[0] not in "{<"]
    if operands and operands[-1].text == ",":
        op.replace(operands[-1], operands[-1])


@rewrites("tpu.enqueue_dma", "tpu.wait_dma", if_any=('"tpu.enqueue_dma"', '"tpu.wait_dma"'))
def copies_without_a_subcore(op: OpText) -> None:
    """Adds an empty seventh segment, for the subcore, where that keeps the meaning."""
    if not (entry := op.attribute("operandSegmentSizes")) or entry[-1].text.count(",") != 5:
        return
    sizes = entry[-1]
    # In a vector subcore's function, an old core_id also held the subcore.
    if re.search(r"0\s*>", sizes.text) or "sc_vector_subcore" not in op.source:
        op.replace(sizes, sizes, f"{op.text_of([sizes])[:-1]}, 0>")


@rewrites("tpu.wait_dma", "tpu.wait_dma2", if_any=('"tpu.wait_dma',))
def waits_without_segments(op: OpText) -> None:
    """Gives a generic wait its segments. The first `wait_dma` also becomes a `wait_dma2`."""
    if not op.is_generic or op.attribute("operandSegmentSizes") or op.colon is None:
        return
    operands = op.head[0]
    operand_count = len(items(op.source, operands.start))
    if op.name == "tpu.wait_dma":
        types = next(tokens(op.source, op.colon.end), None)
        if operand_count != 2 or types is None or len(items(op.source, types.start)) != 2:
            return
        op.replace(op.name_token, op.name_token, '"tpu.wait_dma2"')
        for group in (operands, types):
            semaphore, ref = map(op.text_of, items(op.source, group.start))
            op.replace(group, group, f"({semaphore}, {ref}, {ref})")
    elif operand_count != 3:
        return
    op.add_attribute("operandSegmentSizes = array<i32: 1, 1, 1, 0, 0>")


@rewrites("tpu.reduce_index")
def reduced_axis_dropped(op: OpText) -> None:
    """Keeps the reduced axis, which left the result before JAX 0.12.1, and reshapes it away.

    Both ops go on one line. `%r = tpu.reduce_index ... -> vector<8xi32>` becomes:

        %kept = tpu.reduce_index ... -> vector<8x1xi32> %r = tpu.reshape %kept : ...
    """
    axis = op.attribute("axis")
    if op.is_generic or not axis or len(axis) < 3 or not axis[2].text.isdigit() or not op.colon:
        return
    # These are `vector`, `<...>`, `->`, `vector` and `<...>`.
    types = list(islice(tokens(op.source, op.colon.end), 5))
    if [token.text for token in types[::3]] != ["vector", "vector"] or len(types) < 5:
        return
    *result, element = types[4].text[1:-1].split("x")
    if len(result) + 1 != types[1].text.count("x"):
        return
    result.insert(int(axis[2].text), "1")
    start = op.name_token.start
    kept, name = f"vector<{'x'.join(result)}x{element}>", f"%kept_axis_{start}"
    before = re.search(r"%[\w$.-]+\s*=\s*$", op.source[max(start - 256, 0) : start])
    if before:
        start -= len(before[0])
        op.replace(Token("", start, start), op.name_token, f"{name} = {op.name}")
        reshape = f"{kept} {before[0].strip()} tpu.reshape {name} : {kept} -> vector"
        op.replace(types[3], types[3], reshape)
