"""Which architectures can run a kernel. What a module states does not bind JAX's compiler."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import nested_ops
from mosaic_opt.layout.gpu.targets import TARGETS, Architecture, Target
from mosaic_opt.mlir import ir


class _Feature(NamedTuple):
    """Instructions that only some architectures have, by the PTX manual."""

    pattern: str
    """It matches their names, and those of the ops that become them."""
    is_in: Callable[[Architecture], bool]
    first: str
    """The oldest architecture that has them."""


_FEATURES = (
    _Feature(r"wgmma", lambda arch: arch.name == "sm_90a", "sm_90a"),
    _Feature(
        r"tcgen05|tmem|scatter4|cta_group::2",
        lambda arch: 100 <= arch.number < 120 and bool(arch.suffix),
        "sm_100a",
    ),
    _Feature(
        r"clusterlaunchcontrol|cluster_cancel|gather4", lambda arch: arch.number >= 100, "sm_100a"
    ),
    _Feature(r"setmaxn?reg", lambda arch: arch.number >= 90 and bool(arch.suffix), "sm_90a"),
    _Feature(
        r"cp\.(reduce\.)?async\.bulk|(?<![a-z])cluster|elect\.sync|try_wait|expect_tx|stmatrix"
        r"|fence\.proxy\.async|st\.async|griddepcontrol",
        lambda arch: arch.number >= 90,
        "sm_90a",
    ),
    _Feature(r"mbarrier|cp\.async|redux", lambda arch: arch.number >= 80, "sm_80"),
)


def _find_missing(module: ir.Operation, architecture: Architecture) -> Iterator[OpError]:
    """Yields an error for each instruction that the architecture lacks, the newest kind first."""
    ops: dict[str, ir.Operation] = {}
    for op in nested_ops(module):
        name = op.name
        if name in ("llvm.inline_asm", "llvm.call_intrinsic"):
            key = "asm_string" if name.endswith("asm") else "intrin"
            name = ir.StringAttr(op.attributes[key]).value
        ops.setdefault(name, op)
    for feature in _FEATURES:
        for name, op in ops.items():
            if not feature.is_in(architecture) and (found := re.search(feature.pattern, name)):
                yield OpError(
                    op, f"{architecture.name} has no {found[0]}; that needs {feature.first}"
                )


def check_instructions(module: ir.Operation, architecture: Architecture) -> None:
    """Raises `OpError` if the architecture lacks one of a kernel's instructions."""
    for error in _find_missing(module, architecture):
        raise error


def possible_targets(module: ir.Operation) -> list[Target]:
    """Returns the targets that have all of a kernel's instructions, or else the first of all."""
    return [
        target
        for target in TARGETS.values()
        if not any(_find_missing(module, Architecture.parse(target.name)))
    ] or list(TARGETS.values())[:1]


def choose_target(module: ir.Operation, name: str | None) -> Target:
    """Returns the named target, or else one that suits. Raises `OpError` if it does not."""
    target = TARGETS[name] if name else possible_targets(module)[0]
    check_instructions(module, Architecture.parse(target.name))
    return target
