"""Which architectures can run a kernel. What a module states does not bind JAX's compiler."""

import re

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import nested_ops
from mosaic_opt.layout.gpu.targets import BLACKWELL, HOPPER, TARGETS, Target
from mosaic_opt.mlir import ir

_ONLY_ON = {
    HOPPER: r"wgmma",
    BLACKWELL: r"tcgen05|tmem|clusterlaunchcontrol|cluster_cancel|gather4|scatter4|cta_group::2",
}
"""Patterns for the ops and instructions that only one architecture has."""


def find_own_op(module: ir.Operation, target: Target) -> tuple[ir.Operation, str] | None:
    """Returns an op that only this architecture has, and the word that shows it."""
    pattern = re.compile(_ONLY_ON[target])
    for op in nested_ops(module):
        name = op.name
        if name in ("llvm.inline_asm", "llvm.call_intrinsic"):
            key = "asm_string" if name.endswith("asm") else "intrin"
            name = ir.StringAttr(op.attributes[key]).value
        if found := pattern.search(name):
            return op, found[0]
    return None


def possible_targets(module: ir.Operation) -> list[Target]:
    """Returns the architectures that have all of a kernel's instructions, or the first it needs."""
    return [target for target in _ONLY_ON if find_own_op(module, target)][:1] or list(_ONLY_ON)


def choose_target(module: ir.Operation, name: str | None) -> Target:
    """Returns the named architecture, or else one that suits. Raises `OpError` if it does not."""
    target = TARGETS[name] if name else possible_targets(module)[0]
    for other in _ONLY_ON:
        if other != target and (found := find_own_op(module, other)):
            op, word = found
            raise OpError(op, f"{target.name} has no {word}; that needs {other.name}")
    return target
