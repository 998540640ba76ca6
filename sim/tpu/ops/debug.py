"""Printing, profiling and random bits."""

import re
import sys

import numpy as np

from mosaic_opt.sim.elements import Element, element
from mosaic_opt.sim.errors import expect
from mosaic_opt.sim.interpreter import Compute, Op, runs
from mosaic_opt.sim.memory.view import View
from mosaic_opt.sim.tpu.core import Core
from mosaic_opt.sim.values import Value

_SLOT = re.compile(r"\{\}|\$([suf]?)(\d{1,4})")


def spell(value: Value, type: Element) -> str:
    """Every element, a row to a line, with `?` for an undefined one."""
    texts = np.where(value.full_shadow() != 0, "?", np.asarray(type.number(value.bits)).astype(str))
    return np.array2string(
        texts, sys.maxsize, separator=", ", formatter={"all": str}, threshold=sys.maxsize
    )


@runs("tpu.log")
def log(op: Op) -> Compute:
    tag, formatted = op.attribute("tag"), op.attribute("formatted", False)
    expect(
        not formatted or tag.count("{}") in (0, len(op.operands)),
        "needs one value for each {} in its tag",
    )

    def compute(core: Core, *operands: Value | View) -> None:
        values = [each.read_all() if isinstance(each, View) else each for each in operands]
        texts = [
            spell(value, type.element) for value, type in zip(values, op.operands, strict=True)
        ]
        in_turn = iter(texts)

        def fill(slot: re.Match[str]) -> str:
            if slot[0] == "{}":
                return next(in_turn)
            if (number := int(slot[2])) >= len(values):
                return slot[0]
            unsigned = slot[1] == "u" and element(f"ui{op.operands[number].element.width}")
            return spell(values[number], unsigned) if unsigned else texts[number]

        core.log(_SLOT.sub(fill, tag) if formatted else " ".join(filter(None, [tag, *texts])))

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
