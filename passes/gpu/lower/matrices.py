"""The operands that a tensor core reads from shared memory."""

from mosaic_opt.layout.gpu.launch import CHUNK
from mosaic_opt.layout.gpu.registers import LayoutError
from mosaic_opt.layout.gpu.tensor_cores import describe_matrix
from mosaic_opt.mlir import ir
from mosaic_opt.passes.gpu.lower.lowering import Lowering
from mosaic_opt.passes.gpu.lower.views import ASSUME_MULTIPLE, View
from mosaic_opt.passes.gpu.lower.writer import Refusal, require

_ADDRESS_MASK = 0x3FFFF


class SharedOperand:
    """Gives the descriptors of the pieces of one matrix. `k_dim` is 1 for A, and 0 for B."""

    def __init__(self, w: Lowering, name: str, view: View, *, k_dim: int) -> None:
        problem = f"has {name} at an address that may be no multiple of {CHUNK} bytes"
        require(view.alignment >= 8 * CHUNK, f"{problem}; if it is one, {ASSUME_MULTIPLE}")
        self._w, self._name, self._view = w, name, view
        self._lines, self._along_k = view.storage.dims[1 - k_dim], view.storage.dims[k_dim]
        self._start = w.value(w.divide(w.mask(view.start(w), _ADDRESS_MASK), CHUNK), 64)

    def piece(self, lines: range, along_k: range) -> tuple[ir.Value, bool]:
        """Returns the descriptor of some rows of A or columns of B, and its transpose flag."""
        width, swizzle = self._view.width, self._view.swizzle
        try:
            described = describe_matrix(
                self._lines, self._along_k, lines, along_k, bits=width, swizzle=swizzle
            )
        except LayoutError as error:
            raise Refusal(f"has {self._name} with a swizzle of {swizzle}, so it {error}") from None
        is_too_long = len(along_k) * width > 8 * swizzle > 8 * CHUNK and not described.is_transposed
        require(not is_too_long, f"needs a swizzle of {len(along_k) * width // 8} for {self._name}")
        bits = described.bits + described.start // CHUNK
        return self._w.value(self._w.add(self._start, bits), 64), described.is_transposed
