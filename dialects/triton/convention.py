"""How a Triton kernel is called: argument K is `inK`, and for a pointer `outK` afterwards."""

from functools import cached_property

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import entries_of, functions, nested_ops
from mosaic_opt.core.signature import Operand, Role, Signature
from mosaic_opt.dialects.triton.origins import Origins, may_overlap
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tt


def _is_private(function: ir.Operation) -> bool:
    visibility = function.attributes.get("sym_visibility")
    return isinstance(visibility, ir.StringAttr) and visibility.value == "private"


class KernelFunction:
    """A module's public function, or the one of a given name. Raises `OpError` if there is none."""

    def __init__(self, module: ir.Operation, name: str | None = None) -> None:
        defined = functions(module)
        public = [name for name, op in defined.items() if not _is_private(op)]
        if name is None and len(public) == 1:
            (name,) = public
        if name is None or name not in defined:
            listed = ", ".join(defined) or "none"
            raise OpError(module, f"choose a function with --function; this module has {listed}")
        self.module, self.name, self.op = module, name, defined[name]
        self.arguments: list[ir.Value] = list(self.op.regions[0].blocks[0].arguments)

    def signature(self) -> Signature[Operand]:
        """Neither the grid nor the size of an array is in the IR."""
        inputs, outputs = [], []
        for number, argument in enumerate(self.arguments):
            type = argument.type
            if not isinstance(type, tt.PointerType | tt.DescriptorType):
                inputs.append(Operand(f"in{number}", Role.INPUT, (), type, None, argument))
                continue
            element = type.pointee if isinstance(type, tt.PointerType) else type.block.element_type
            inputs.append(Operand(f"in{number}", Role.INPUT, (None,), element, "global", argument))
            outputs.append(
                Operand(f"out{number}", Role.OUTPUT, (None,), element, "global", argument)
            )
        return Signature((None,) * self.grid_rank, (*inputs, *outputs))

    def divisibility(self, number: int) -> int:
        """Returns what the launch has promised to divide an argument."""
        attributes = self.op.attributes.get("arg_attrs")
        hints = entries_of(attributes[number]) if isinstance(attributes, ir.ArrayAttr) else {}
        hint = hints.get("tt.divisibility")
        return max(hint.value, 1) if isinstance(hint, ir.IntegerAttr) else 1

    @cached_property
    def grid_rank(self) -> int:
        """How many of the grid's axes the kernel asks about."""
        kinds = tt.GetProgramIdOp, tt.GetNumProgramsOp
        views = (op.opview for op in nested_ops(self.module))
        return max((op.axis.value + 1 for op in views if isinstance(op, kinds)), default=0)

    @cached_property
    def written_arguments(self) -> set[int]:
        """Those that may be written."""
        written = Origins(self.module).written_by(nested_ops(self.module))
        return {
            number
            for number, argument in enumerate(self.arguments)
            if may_overlap(written, {argument})
        }
