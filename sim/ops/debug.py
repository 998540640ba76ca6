"""Printing, profiling and random bits."""

import sys

import numpy as np

from mosaic_opt.sim.core import Core
from mosaic_opt.sim.elements import Element
from mosaic_opt.sim.errors import expect
from mosaic_opt.sim.program import Compute, Op, runs
from mosaic_opt.sim.values import Value
from mosaic_opt.sim.views import View


def spell(value: Value, element: Element) -> str:
    """Every element, a row to a line, with `?` for an undefined one."""
    texts = np.where(
        value.full_shadow() != 0, "?", np.asarray(element.number(value.bits)).astype(str)
    )
    return np.array2string(
        texts, sys.maxsize, separator=", ", formatter={"all": str}, threshold=sys.maxsize
    )


@runs("tpu.log")
def log(op: Op) -> Compute:
    tag, formatted = op.attribute("tag"), op.attribute("formatted", False)
    pieces = tag.split("{}") if formatted else [tag]
    expect(
        not formatted or len(pieces) == len(op.operands) + 1,
        "needs one value for each {} in its tag",
    )

    def compute(core: Core, *values: Value | View) -> None:
        texts = [
            spell(value.read_all() if isinstance(value, View) else value, type.element)
            for value, type in zip(values, op.operands, strict=True)
        ]
        if formatted:
            core.log(
                "".join(piece + text for piece, text in zip(pieces, [*texts, ""], strict=True))
            )
        else:
            core.log(" ".join(filter(None, [tag, *texts])))

    return compute


@runs("tpu.log_buffer")
def log_buffer(op: Op) -> Compute:
    tag, shape = op.attribute("tag"), tuple(op.attribute("shape"))
    return lambda core, view: core.log(
        f"{tag} {spell(view.read((0,) * len(shape), shape), view.element)}"
    )


@runs("tpu.trace_start", "tpu.trace_stop", "tpu.trace_value", "tpu.delay", "tpu.request_p_state")
def only_takes_time(op: Op) -> Compute:
    return lambda *operands: None


@runs("tpu.prng_set_seed_32")
def set_seed(op: Op) -> Compute:
    def compute(core: Core, *seeds: Value) -> None:
        words = [int(op.poison.require(seed, "a seed")) for seed in seeds]
        core.random = np.random.default_rng([*words, len(words)])

    return compute


@runs("tpu.prng_random_bits")
def random_bits(op: Op) -> Compute:
    shape, element = op.result.shape, op.result.element
    return lambda core: Value(
        core.random.integers(1 << element.width, size=shape, dtype=element.storage)
    )
