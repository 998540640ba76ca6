"""The steps of a chain that carry a value through a region. Trip counts and conditions are hidden,
so that no region folds away. Names end in the line's number, which keeps them apart."""

from random_kernels.arithmetic import combine
from random_kernels.moves import roll


def _body(p, value):
    """Adds one or two steps that keep the value's type."""
    if value.element == "i1":
        return roll(p, value)
    for step in p.chance.choices([roll, combine], k=p.chance.randint(1, 2)):
        value = step(p, value)
    return value


def _add_count(p, value, count):
    """Mixes a loop's i32 counter into the value, so that a scalar argument meets a vector op."""
    if value.element != "i32":
        return value
    everywhere = p.op_like(f"vector.broadcast {count} : i32 to {{}}", value)
    return p.op_like(f"arith.addi {value}, {everywhere} : {{}}", value)


def for_loop(p, value):
    zero, one, trips = p.number(0), p.number(1), p.number(2, hidden=True)
    n = len(p.lines)
    p.lines.append(
        f"%loop{n} = scf.for %i{n} = {zero} to {trips} step {one} "
        f"iter_args(%carried{n} = {value}) -> {value.type} {{"
    )
    result = _body(p, value._replace(name=f"%carried{n}"))
    p.lines += [f"scf.yield {result} : {value.type}", "}"]
    return value._replace(name=f"%loop{n}")


def while_loop(p, value):
    zero, one, trips = p.number(0, "i32"), p.number(1, "i32"), p.number(2, "i32", hidden=True)
    n, types = len(p.lines), f"{value.type}, i32"
    p.lines += [
        f"%loop{n}, %end{n} = scf.while (%tested{n} = {value}, %i{n} = {zero}) : ({types}) -> ({types}) {{",
        f"%more{n} = arith.cmpi slt, %i{n}, {trips} : i32",
        f"scf.condition(%more{n}) %tested{n}, %i{n} : {types}",
        "} do {",
        f"^bb0(%carried{n}: {value.type}, %count{n}: i32):",
        f"%next{n} = arith.addi %count{n}, {one} : i32",
    ]
    result = _body(p, _add_count(p, value._replace(name=f"%carried{n}"), f"%count{n}"))
    p.lines += [f"scf.yield {result}, %next{n} : {types}", "}"]
    return value._replace(name=f"%loop{n}")


def branch(p, value):
    word = p.number(p.chance.randrange(2), "i32", hidden=True)
    flag = p.op(f"arith.trunci {word} : i32 to i1", None, "i1")
    name = f"%if{len(p.lines)}"
    p.lines.append(f"{name} = scf.if {flag} -> {value.type} {{")
    result = _body(p, value)
    p.lines += [
        f"scf.yield {result} : {value.type}",
        "} else {",
        f"scf.yield {value} : {value.type}",
        "}",
    ]
    return value._replace(name=name)


STEPS = [for_loop, while_loop, branch]
