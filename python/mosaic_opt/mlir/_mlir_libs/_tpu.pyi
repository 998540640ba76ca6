from collections.abc import Sequence
from typing import Self

from ._mlir.ir import Attribute, Context, FloatType, Type

class _HasValue(Attribute):
    @classmethod
    def get(cls, value: str, context: Context | None = None) -> Self: ...
    @property
    def value(self) -> str: ...

class ContractPrecisionAttr(_HasValue): ...
class CoreTypeAttr(_HasValue): ...
class DimensionSemanticsAttr(_HasValue): ...
class PackFormatAttr(_HasValue): ...
class PipelineModeAttr(_HasValue): ...
class ReductionKindAttr(_HasValue): ...
class RevisitModeAttr(_HasValue): ...
class RoundingModeAttr(_HasValue): ...
class VectorLayoutAttr(_HasValue): ...

class MemorySpaceAttr(Attribute):
    value: str
    owner: str | None
    @staticmethod
    def get(
        value: str, owner: str | None = None, context: Context | None = None
    ) -> MemorySpaceAttr: ...

class TiledLayoutAttr(Attribute):
    tiles: list[list[int]]
    strides: list[int | None]
    @staticmethod
    def get(
        tiles: Sequence[Sequence[int]],
        strides: Sequence[int | None],
        context: Context | None = None,
    ) -> TiledLayoutAttr: ...

class DotDimensionNumbersAttr(Attribute):
    lhs_contracting: list[int]
    rhs_contracting: list[int]
    lhs_free: list[int]
    rhs_free: list[int]
    output_order: list[int]
    lhs_batch: list[int]
    rhs_batch: list[int]
    @staticmethod
    def get(
        lhs_contracting: Sequence[int],
        rhs_contracting: Sequence[int],
        lhs_free: Sequence[int],
        rhs_free: Sequence[int],
        output_order: Sequence[int],
        lhs_batch: Sequence[int],
        rhs_batch: Sequence[int],
        context: Context | None = None,
    ) -> DotDimensionNumbersAttr: ...

class ConvDimensionNumbersAttr(Attribute):
    input_batch: int
    input_feature: int
    input_spatial: list[int]
    kernel_input: int
    kernel_output: int
    kernel_spatial: list[int]
    output_batch: int
    output_feature: int
    output_spatial: list[int]

class ElementWindowAttr(Attribute):
    pad_low: list[int]
    pad_high: list[int]

class SemaphoreType(Type):
    @staticmethod
    def get(context: Context | None = None) -> SemaphoreType: ...

class DMASemaphoreType(Type):
    @staticmethod
    def get(context: Context | None = None) -> DMASemaphoreType: ...

class Float8EXMYType(FloatType):
    underlying_type: FloatType
    @staticmethod
    def get(underlying_type: FloatType) -> Float8EXMYType: ...
