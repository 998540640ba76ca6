"""Rewrites the text that other JAX releases print into what our parser reads.

The parsers of upstream ops are MLIR 22's, and a generic op drops the properties that it does not
know without a word. So what changed in them has to be rewritten before parsing.
"""

import math
import re
from collections.abc import Sequence

from mosaic_opt.serde.compat import newer_text
from mosaic_opt.serde.compat.quirks import Quirks
from mosaic_opt.serde.compat.tokens import (
    COMMENT,
    STRING,
    Edit,
    OpText,
    Rule,
    Token,
    apply_edits,
)


def to_mlir_22(source: str, quirks: Sequence[Quirks]) -> str:
    """Returns the same module in the syntax of MLIR 22, with every op on its line.

    Raises `TextError` for a property that MLIR 22 would drop with a change of meaning.
    """
    for backend in quirks:
        source = backend.respell_text(source)
    rules: dict[str, list[Rule]] = {}
    of_backends = [rule for backend in quirks for rule in backend.text_rules.rules]
    for names, triggers, rule in [*newer_text.rewrites.rules, *of_backends]:
        if any(trigger in source for trigger in triggers):
            for name in names:
                rules.setdefault(name, []).append(rule)
    edits = _repack_masks(source) if 'dense<"0x' in source else []
    if rules:
        ops = "|".join(map(re.escape, rules))
        pattern = rf'(?P<op>"(?:{ops})"|(?<![\w.%#@!$])(?:{ops})(?![\w.$]))|{STRING}|{COMMENT}'
        for match in re.finditer(pattern, source):
            if not match["op"]:  # A string or a comment.
                continue
            op = OpText(source, Token(match[0], *match.span()))
            if op.colon and op.head:
                for rule in rules[op.name]:
                    rule(op)
                edits += op.edits()
    return apply_edits(source, edits) if edits else source


def _repack_masks(source: str) -> list[Edit]:
    """Rewrites long masks in hex, which have a byte for each element from JAX 0.9.1 on.

    MLIR 22 wants one bit for each.
    """
    edits = []
    pattern = r'dense<"0x((?:0[01]|FF)++)">\s*:\s*(?:vector|tensor)<((?:\d{1,10}x){1,32})i1>'
    for match in re.finditer(pattern, source):
        size = math.prod(map(int, match[2][:-1].split("x")))
        if size > 1 and len(match[1]) == 2 * size:
            # The second digit of each byte, last element first, is the number in binary.
            bits = int(match[1][:0:-2].replace("F", "1"), 2)
            edits.append(Edit(*match.span(1), bits.to_bytes(-(-size // 8), "little").hex()))
    return edits
