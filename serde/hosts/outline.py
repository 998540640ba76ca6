"""What a program has besides its kernels, as far as its StableHLO text shows."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

_CUSTOM_CALL = rb'custom_call @"?(?P<target>[\w.$-]+)(?P<rest>[^\n]{0,4096})'
_SETTINGS = (
    rb"backend_config = \{(?P<dictionary>(?:[^{}]|\{[^{}]*\})*+)\}"
    rb'|backend_config = "(?P<string>[^"]+)"'
    rb'|(?P<placement>_xla_buffer_placement = "\w+")'
)
_SHAPES = rb"polymorphic shapes specifications: ([^\n]*?)\. Obtained"
"""JAX puts the symbolic shapes of the arguments in the message of each shape assertion."""


class CustomCall(NamedTuple):
    """The calls of one target with the same settings."""

    target: str
    settings: str
    times: int


class Outline(NamedTuple):
    """A program's platforms, its symbolic sizes, and the custom calls that are no kernels."""

    platforms: Sequence[str] = ()
    sizes: Sequence[str] = ()
    custom_calls: Sequence[CustomCall] = ()
    caveat: str | None = None
    """Why some of that is not known."""


def read_outline(text: bytes, kernel_targets: Collection[str]) -> Outline:
    """Only an export knows the platforms.

    >>> read_outline(b'custom_call @eig(%x) {mhlo.backend_config = {magma = "on"}}', ())[2]
    [CustomCall(target='eig', settings='magma = "on"', times=1)]
    """
    calls: Counter[tuple[str, str]] = Counter()
    for call in re.finditer(_CUSTOM_CALL, text):
        target = call["target"].decode()
        if target not in (*kernel_targets, "shape_assertion"):
            found = re.finditer(_SETTINGS, call["rest"])
            settings = b", ".join(
                filter(None, (part for match in found for part in match.groups()))
            )
            calls[target, settings.decode(errors="replace")] += 1
    constants = re.findall(rb'jax\.global_constant = "([A-Za-z]\w*)"', text)
    return Outline(
        sizes=sorted({name.decode() for name in constants}),
        custom_calls=[CustomCall(*call, times) for call, times in calls.items()],
    )


def read_argument_shapes(text: bytes) -> list[str]:
    """Returns the shapes of those arguments that have a symbolic size.

    >>> read_argument_shapes(
    ...     b"polymorphic shapes specifications: args[0].shape = (8*b, 2),args[1].shape = (k,)"
    ...     b". Obtained")
    ['8*b, 2', 'k,']
    """
    found = re.search(_SHAPES, text)
    listed = found[1].decode(errors="replace") if found else ""
    shapes = re.findall(r"\.shape = \((.*?)\)(?:,(?=args|kwargs)|$)", listed)
    return [shape for shape in shapes if re.search("[A-Za-z_]", shape)]
