"""Rows for the `arith` dialect, but for its conversions. Most take every pair of edge values."""

import operator

import numpy as np

from references.row import Row
from references.values import (
    edge_pairs,
    edge_values,
    f32,
    i8,
    i32,
    mask,
    noise,
    numbered,
    per_element,
    typed,
    unsigned,
    width_of,
)


def _divide_towards_zero(a, b):
    return np.sign(a) * np.sign(b) * (abs(a) // abs(b))


def _maximum(a, b):
    """Returns IEEE 754's maximum: NaN wins, and 0 is greater than -0."""
    return np.where(a == b, np.where(np.signbit(a), b, a), np.maximum(a, b))


SIGNED = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
    "maxsi": np.maximum,
    "minsi": np.minimum,
}
UNSIGNED = {"maxui": np.maximum, "minui": np.minimum}
SIGNED_DIVISIONS = {
    "divsi": _divide_towards_zero,
    "floordivsi": operator.floordiv,
    "ceildivsi": lambda a, b: -(-a // b),
    "remsi": lambda a, b: a - b * _divide_towards_zero(a, b),
}
UNSIGNED_DIVISIONS = {
    "divui": operator.floordiv,
    "ceildivui": lambda a, b: -(-a // b),
    "remui": operator.mod,
}
FLOAT = {
    "addf": operator.add,
    "subf": operator.sub,
    "mulf": operator.mul,
    "divf": operator.truediv,
    "remf": np.fmod,
    "maximumf": _maximum,
    "minimumf": lambda a, b: -_maximum(-a, -b),
}
FLOAT_IGNORING_NAN = {"maxnumf": np.fmax, "minnumf": np.fmin}
RELATIONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


def binary(op, element, a, b, result, **settings):
    """Returns the row of an op whose two operands and result have one type."""
    inputs = [typed(element, a), typed(element, b)]
    return Row(op, f"%r = {op} %a, %b : $a", inputs, [typed(element, result)], **settings)


def _integer_rows(element):
    width = width_of(element)
    a, b = edge_pairs(element)
    for name, reference in SIGNED.items():
        yield binary(f"arith.{name}", element, a, b, reference(a, b))
    for name, reference in UNSIGNED.items():
        result = reference(unsigned(a, width), unsigned(b, width))
        yield binary(f"arith.{name}", element, a, b, result)

    # Division by zero is undefined, and so is the one signed quotient that overflows.
    divisor = np.where((b == 0) | ((a == a.min()) & (b == -1)), 5, b)
    for name, reference in SIGNED_DIVISIONS.items():
        yield binary(f"arith.{name}", element, a, divisor, reference(a, divisor))
    for name, reference in UNSIGNED_DIVISIONS.items():
        result = reference(unsigned(a, width), unsigned(divisor, width))
        yield binary(f"arith.{name}", element, a, divisor, result)

    # A shift by the width or more moves every bit out, as in JAX. MLIR leaves it undefined.
    amount = np.minimum(unsigned(b, width), width)
    yield binary("arith.shli", element, a, b, per_element(operator.lshift, a, amount))
    yield binary("arith.shrsi", element, a, b, a >> amount)
    yield binary("arith.shrui", element, a, b, unsigned(a, width) >> amount)


def _extended_rows(element):
    width = width_of(element)
    a, b = edge_pairs(element)
    inputs = [typed(element, a), typed(element, b)]
    total = unsigned(a, width) + unsigned(b, width)
    body = "%r, %s = arith.addui_extended %a, %b : $a, $s"
    yield Row("arith.addui_extended", body, inputs, [typed(element, total), mask(total >> width)])
    for op, factors in [
        ("arith.mulsi_extended", (a, b)),
        ("arith.mului_extended", (unsigned(a, width), unsigned(b, width))),
    ]:
        product = per_element(operator.mul, *factors)
        halves = [typed(element, product), typed(element, product >> width)]
        yield Row(op, f"%r, %s = {op} %a, %b : $a", inputs, halves)


def _comparison(op, predicate, element, result):
    inputs = [typed(element, values) for values in edge_pairs(element)]
    return Row(op, f"%r = {op} {predicate}, %a, %b : $a", inputs, [mask(result)], case=predicate)


def _integer_comparisons(element):
    a, b = edge_pairs(element)
    magnitudes = unsigned(a, width_of(element)), unsigned(b, width_of(element))
    for name, relation in RELATIONS.items():
        if name in ("eq", "ne"):
            yield _comparison("arith.cmpi", name, element, relation(a, b))
        else:
            yield _comparison("arith.cmpi", f"s{name}", element, relation(a, b))
            yield _comparison("arith.cmpi", f"u{name}", element, relation(*magnitudes))


def _float_comparisons(element):
    a, b = edge_pairs(element)
    unordered = np.isnan(a) | np.isnan(b)
    results = {"ord": ~unordered, "uno": unordered}
    results |= {"true": np.ones_like(unordered), "false": np.zeros_like(unordered)}
    for name, relation in RELATIONS.items():
        results[f"o{name}"] = relation(a, b) & ~unordered
        results[f"u{name}"] = relation(a, b) | unordered
    results["one"] = results["une"]  # Pallas writes `!=` so; see docs/simulator.md.
    for predicate, result in results.items():
        yield _comparison("arith.cmpf", predicate, element, result)


def _float_rows(element):
    a, b = edge_pairs(element)
    for name, reference in FLOAT.items():
        yield binary(f"arith.{name}", element, a, b, reference(a, b))
    for name, reference in FLOAT_IGNORING_NAN.items():
        yield binary(f"arith.{name}", element, a, b, reference(a, b), signed_zeros=False)
    x = edge_values(element)
    yield Row("arith.negf", "%r = arith.negf %a : $a", [typed(element, x)], [typed(element, -x)])


def rows():
    for element in "i32", "i8":
        yield from _integer_rows(element)
        yield from _extended_rows(element)
        yield from _integer_comparisons(element)
    for element in "f32", "bf16":
        yield from _float_rows(element)
    yield from _float_comparisons("f32")
    for element in "bf16", "f16", "f8E5M2":
        a, b = edge_pairs(element)
        yield _comparison("arith.cmpf", "olt", element, a < b)
    a, b = edge_pairs("f8E4M3FN")
    yield binary("arith.divf", "f8E4M3FN", a, b, a / b)
    a, b = edge_pairs("i4")
    yield binary("arith.muli", "i4", a, b, a * b)

    a, b = np.meshgrid([0, 1], [0, 1])
    for name in "andi", "ori", "xori":
        yield binary(f"arith.{name}", "i1", a, b, SIGNED[name](a, b))
    yield binary("arith.muli", "i32", 2**30 + 1, -7, (2**30 + 1) * -7, case="scalar")
    yield binary("arith.divf", "f32", 1.0, -3.0, 1 / -3, case="scalar")
    body = "%r = arith.divsi %a, %b : $a"
    quotients = i32([-3, 0]).undefined_where([False, True])
    yield Row("arith.divsi", body, [i32([-7, 7]), i32([2, 0])], [quotients], case="by-zero")

    flags, x, y = noise(3, 5) < 0, numbered(3, 5), -numbered(3, 5)
    body = "%r = arith.select %a, %b, %c : $a, $b"
    yield Row("arith.select", body, [mask(flags), i8(x), i8(y)], [i8(np.where(flags, x, y))])
    yield Row("arith.select", body, [mask(False), f32(x), f32(y)], [f32(y)], case="scalar")

    body = """%r = arith.constant dense<[[1, -2, 3], [-128, 127, 0]]> : $r
              %s = arith.constant dense<-0.0> : $s
              %t = arith.constant 0xFF800000 : f32"""
    constants = [i8([[1, -2, 3], [-128, 127, 0]]), typed("bf16", [-0.0] * 3), f32(-np.inf)]
    yield Row("arith.constant", body, [], constants)
