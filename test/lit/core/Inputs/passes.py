import os
from typing import Literal

from mosaic_opt import OpError, option, register_pass
from mosaic_opt.mlir import ir


@register_pass("show-options", on="func.func")
class ShowOptions:
    """Store the options on each function."""

    size: int
    loud: bool = option(False, "A flag")
    scale: float = 1.5
    side: Literal["left", "right"] = "left"
    axes: tuple[int, ...] = (0,)
    limit: int | None = None
    label: str = ""

    def run(self, function):
        function.attributes["options"] = ir.StringAttr.get(repr(self))


@register_pass("refuse", on="func.func")
class Refuse:
    def run(self, function):
        terminator = function.regions[0].blocks[0].operations[0]
        raise OpError(terminator, "not like this", [(function, "in here")])


@register_pass("crash")
class Crash:
    def run(self, module):
        return 1 // len(module.results)


@register_pass("abort")
class Abort:
    def run(self, module):
        os.abort()
