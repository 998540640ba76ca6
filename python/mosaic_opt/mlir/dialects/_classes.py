"""Gives attributes and types a Python class, with no C++ for each.

A class reads its parameters through MLIR's walk over an attribute's parts. It builds an instance
through the dialect's parser, which verifies it.
"""

from typing import ClassVar

from .._mlir_libs import _bridge
from .._mlir_libs._mlir import register_type_caster
from ..ir import Attribute, Context, Type

_CONTEXT = Context()


def _register(cls: type, base: type[Attribute] | type[Type], example: str) -> None:
    register_type_caster(base.parse(example, _CONTEXT).typeid)(cls)


class DialectAttribute(Attribute):
    """An attribute to whose class MLIR casts all that are of the kind of its `example`."""

    example: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "example"):
            _register(cls, Attribute, cls.example)

    @property
    def _parts(self) -> list[Attribute]:
        return _bridge.inner_attributes(self)

    @property
    def _number(self) -> int | None:
        return _bridge.attribute_number(self)


class DialectType(Type):
    """A type to whose class MLIR casts all that are of the kind of its `example`."""

    example: ClassVar[str]

    def __init_subclass__(cls) -> None:
        _register(cls, Type, cls.example)

    @property
    def _parts(self) -> list[Type]:
        return _bridge.inner_types(self)

    @property
    def _number(self) -> int:
        return _bridge.type_number(self)
