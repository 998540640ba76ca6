"""A class for each op and type of Triton's `tt` dialect."""

from ..ir import RankedTensorType, Type
from ._classes import DialectType
from ._tt_ops_gen import *  # noqa: F403
from ._tt_ops_gen import _Dialect  # noqa: F401  # `Context.dialects` looks for it.


class PointerType(DialectType):
    """An address in global memory."""

    example = "!tt.ptr<f32>"

    @property
    def pointee(self) -> Type:
        return self._parts[0]


class DescriptorType(DialectType):
    """A global array, and the block of it that moves at once."""

    example = "!tt.tensordesc<tensor<1xf32>>"

    @property
    def block(self) -> RankedTensorType:
        return self._parts[0]
