"""The ops and types of MLIR's `llvm` dialect. MLIR's own module has no class for arrays."""

from ..ir import Type
from ._classes import DialectType
from ._llvm_enum_gen import *  # noqa: F403
from ._llvm_ops_gen import *  # noqa: F403
from ._llvm_ops_gen import _Dialect  # noqa: F401  # `Context.dialects` looks for it.


class PointerType(DialectType):
    """An address. The spaces are NVVM's: 0 generic, 1 global, 3 shared, 7 the cluster's shared."""

    example = "!llvm.ptr"

    @property
    def address_space(self) -> int:
        return self._number


class StructType(DialectType):
    """A fixed list of values of any types."""

    example = "!llvm.struct<()>"

    @property
    def body(self) -> list[Type]:
        return self._parts


class ArrayType(DialectType):
    """A fixed number of values of one type."""

    example = "!llvm.array<1 x i8>"

    @property
    def size(self) -> int:
        return self._number

    @property
    def element_type(self) -> Type:
        return self._parts[0]


class VoidType(DialectType):
    """The result of inline assembly that gives nothing."""

    example = "!llvm.void"
