"""The vectors that loops and branches carry, each of which has several names and one layout.

    %result = scf.for ... iter_args(%argument = %initial) {
      scf.yield %next
    }

The layout belongs to `%result`. `%argument` has the same, and `%initial` and `%next` are needed in
it. An `scf.while` has two: that of each argument of its first region, and that of each result,
which the second region's argument shares.
"""

from collections.abc import Iterator, Sequence

from mosaic_opt.core.ir import definition
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import scf

_YIELDS = ("scf.yield", "tpu.yield", "vector.yield")
_FOR_BOUNDS = (None, None, None)
"""An `scf.for` does not carry its first three operands: the two bounds and the step."""


def carried_into(op: ir.Operation) -> Sequence[ir.Value | None] | None:
    """Returns the value that each operand becomes, if the op enters or leaves a loop or branch."""
    name = op.name
    if name == "scf.for":
        return [*_FOR_BOUNDS, *op.results]
    if name == "scf.while":
        return list(op.regions[0].blocks[0].arguments)
    if name == "scf.condition" and (parent := op.parent) is not None:
        return [None, *parent.results]
    if name in _YIELDS and (parent := op.parent) is not None:
        return carried_into(parent) if parent.name == "scf.while" else list(parent.results)
    return None


def layout_owner(value: ir.Value) -> ir.Value:
    """Returns the result whose layout a loop's argument shares, and any other value as it is."""
    if isinstance(value, ir.OpResult):
        return value
    argument: ir.BlockArgument = ir.BlockArgument(value)
    loop = argument.owner.owner
    if isinstance(loop, scf.ForOp):
        number = argument.arg_number - 1  # The first argument is the counter.
    elif isinstance(loop, scf.WhileOp) and argument.owner == loop.after.blocks[0]:
        number = argument.arg_number
    else:
        return value
    # While layouts are being applied, the block has new arguments after those of the results.
    results: Sequence[ir.Value] = list(loop.results)
    return results[number] if 0 <= number < len(results) else value


def aliases(value: ir.Value) -> Iterator[ir.Value]:
    """Yields a value and, for the result of a loop, the argument that shares its layout."""
    yield value
    loop = definition(value)
    if isinstance(loop, scf.ForOp):
        yield loop.inner_iter_args[ir.OpResult(value).result_number]
    elif isinstance(loop, scf.WhileOp):
        yield loop.after.blocks[0].arguments[ir.OpResult(value).result_number]
