"""Attributes and ops that MLIR 24 spells in another way than MLIR 22.

Bytecode stores the attributes of `gpu` and `nvvm` as their text, so the same rules serve for it.

>>> respell_text("#gpu.dim<x>, #nvvm.reduction_kind<add>")
'#gpu<dim x>, #nvvm<redux_kind add>'
>>> respell_text("nvvm.cp.async.bulk.wait_group 0 read // not #gpu.dim<x>")
'nvvm.cp.async.bulk.wait_group 0 {read} // not #gpu.dim<x>'
"""

import re

from mosaic_opt.serde.compat.container import Container, Entry
from mosaic_opt.serde.compat.tokens import COMMENT, STRING, OpText, Rules

OLDER_NAMES = {
    "gpu.dim": "dim",
    "nvvm.action": "action",
    "nvvm.load_cache_modifier": "load_cache_modifier",
    "nvvm.reduction_kind": "redux_kind",
    "nvvm.shfl_kind": "shfl_kind",
    "nvvm.vote_sync_kind": "vote_sync_kind",
}
"""For each enum that is now written `#dialect.name<case>`, the name in `#dialect<name case>`."""

_VALUE = r"%[\w$.#-]+"
_HINT = rf"(?: l2_cache_hint = {_VALUE})?"
_CONVERGENT = r"(llvm\.inline_asm (?:(?!convergent)[\w=<>]+ )*+)convergent ((?:[\w=<>]+ )*+)"
_MATRIX = r"layout = <(?P<layout>\w+)>, shape = (?P<shape><[^>]*>), element_type = <(?P<type>\w+)>"
_MATRIX_ENTRIES = (
    r"layout = #nvvm.mma_layout<\g<layout>>, shape = #nvvm.ld_st_matrix_shape\g<shape>, "
    r"eltType = #nvvm.ld_st_matrix_elt_type<\g<type>>"
)
_REWRITES = {
    **{
        rf"#{re.escape(name)}<(\w+)>": rf"#{name.partition('.')[0]}<{older} \1>"
        for name, older in OLDER_NAMES.items()
    },
    # MLIR 22 lacks `convergent`, so it goes into the dictionary, which follows the keywords.
    rf"{_CONVERGENT}\{{": r"\1\2{convergent, ",
    _CONVERGENT: r"\1\2{convergent} ",
    r"#nvvm<reduction_kind (\w+)>": r"#nvvm<redux_kind \1>",
    r"#gpu\.barrier_scope<(\w+)>": r'"\1"',  # MLIR 22 has no such attribute; see `drift.py`.
    r"(nvvm\.cp\.async\.bulk\.wait_group \d+) read": r"\1 {read}",
    rf"(nvvm\.cp\.async\.mbarrier\.arrive {_VALUE}) (noinc = \w+)": r"\1 {\2}",
    rf"(nvvm\.cp\.async\.bulk\.tensor\.global\.shared\.cta [^\]\n]*\]{_HINT}) (predicate =)": (
        r"\1, \2"
    ),
    r"nvvm\.fence\.proxy <([\w.]+)>, space = <(\w+)>": (
        r"nvvm.fence.proxy {kind = #nvvm.proxy_kind<\1>, space = #nvvm.shared_space<\2>}"
    ),
    r"nvvm\.fence\.proxy <([\w.]+)>": r"nvvm.fence.proxy {kind = #nvvm.proxy_kind<\1>}",
    rf"(llvm\.(?:load|store {_VALUE},) {_VALUE}) <(alignment = \d+)>": r"\1 {\2}",
    rf"(nvvm\.stmatrix (?:{_VALUE},? )++){_MATRIX}": rf"\1{{{_MATRIX_ENTRIES}}}",
    rf"(nvvm\.ldmatrix {_VALUE}), (num = \d), {_MATRIX}": rf"\1 {{\2 : i32, {_MATRIX_ENTRIES}}}",
}
"""Each newer form, and what MLIR 22 has for it. None has a line break."""


def respell_text(source: str) -> str:
    """Returns text with the spellings of MLIR 22."""
    if not any(prefix in source for prefix in ("gpu.", "nvvm", "llvm.")):
        return source
    rewrites = [(re.compile(newer), older) for newer, older in _REWRITES.items()]

    def respell(found: re.Match[str]) -> str:
        for pattern, older in rewrites:
            if newer := pattern.fullmatch(found[0]):
                return newer.expand(older)
        return found[0]  # It is a string or a comment.

    unnamed = (re.sub(r"\?P<\w+>", "", newer) for newer in _REWRITES)
    return re.sub(f'(?=["/#nl])(?:{"|".join([STRING, COMMENT, *unnamed])})', respell, source)


def respell_bytecode(container: Container, attributes: list[Entry]) -> bool:
    """Does the same for a file's attributes, in place, and says whether any has changed."""
    is_changed = False
    for number, entry in enumerate(attributes):
        if not entry.is_binary and entry.data.startswith((b"#gpu.", b"#nvvm")):
            older = respell_text(entry.data.decode("latin-1")).encode("latin-1")
            attributes[number] = entry._replace(data=older)
            is_changed |= older != entry.data
    return is_changed


rewrites = Rules()


@rewrites("llvm.inline_asm", if_any=("convergent",))
def convergent_becomes_discardable(op: OpText) -> None:
    """Does for the generic form what `respell_text` does for the keyword."""
    if op.take_property("convergent"):
        op.add_attribute("convergent")
