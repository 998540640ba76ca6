"""A class for each op, type and encoding of Triton's `ttg` dialect."""

from .._mlir_libs import _bridge
from ..ir import DictAttr, RankedTensorType
from ._classes import DialectAttribute, DialectType
from ._ttg_ops_gen import *  # noqa: F403
from ._ttg_ops_gen import _Dialect  # noqa: F401  # `Context.dialects` looks for it.

_ONE_THREAD = "sizePerThread = [1], threadsPerWarp = [1], warpsPerCTA = [1], order = [0]"
_MMA = "versionMajor = 2, versionMinor = 0, warpsPerCTA = [1, 1], instrShape = [16, 8]"


class Encoding(DialectAttribute):
    """Says which thread holds each element of a tensor, or where each of a buffer is."""

    @property
    def fields(self) -> DictAttr:
        return _bridge.inner_attributes(self)[0]


class BlockedAttr(Encoding):
    """Each thread has a block of neighbours."""

    example = f"#ttg.blocked<{{{_ONE_THREAD}}}>"


class SliceAttr(Encoding):
    """The parent, without one of its dimensions."""

    example = f"#ttg.slice<{{dim = 0, parent = {BlockedAttr.example}}}>"


class NvidiaMmaAttr(Encoding):
    """The accumulator of a tensor core."""

    example = f"#ttg.nvidia_mma<{{{_MMA}}}>"


class DotOperandAttr(Encoding):
    """An operand of a dot."""

    example = f"#ttg.dot_op<{{opIdx = 0, parent = {NvidiaMmaAttr.example}, kWidth = 2}}>"


class LinearAttr(Encoding):
    """A basis for each bit of a register's, lane's and warp's number."""

    example = "#ttg.linear<{register = [[0]], lane = [], warp = [], block = []}>"


class SwizzledSharedAttr(Encoding):
    """Rows whose runs of elements are permuted."""

    example = "#ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>"


class NvmmaSharedAttr(Encoding):
    """Strips of columns with TMA's swizzle."""

    example = "#ttg.nvmma_shared<{swizzlingByteWidth = 0, transposed = false, elementBitWidth = 8}>"


class MemDescType(DialectType):
    """A view of shared memory."""

    example = f"!ttg.memdesc<1xf32, {SwizzledSharedAttr.example}, #ttg.shared_memory>"

    @property
    def view(self) -> RankedTensorType:
        """Its shape, its elements and its encoding."""
        return self._parts[0]


class AsyncTokenType(DialectType):
    """Keeps ops in order."""

    example = "!ttg.async.token"
