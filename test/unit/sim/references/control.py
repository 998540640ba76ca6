"""Rows for control flow, scopes, debugging and the state of a core."""

import numpy as np

from references.row import Row
from references.values import f32, i32, mask, numbered, satisfying

DYNAMIC = -(2**63)
"""The entry of `iteration_bounds` for a bound that the call gives."""


def _structured():
    x = numbered(2, 3)
    body = """%r = scf.for %i = %a to %b step %n3 iter_args(%sum = %c) -> $r : i32 {
                %twice = arith.addi %sum, %sum : $r
                %splat = vector.broadcast %i : i32 to $r
                %next = arith.addi %twice, %splat : $r
                scf.yield %next : $r
              }"""
    for start, end in (-4, 5), (5, 5):
        total = x
        for i in range(start, end, 3):
            total = 2 * total + i
        inputs = [i32(start), i32(end), i32(x)]
        yield Row("scf.for scf.yield", body, inputs, [i32(total)], case=f"{start}to{end}")

    # The condition forwards its values in another order, and they become the results.
    body = """%r, %s = scf.while (%count = %n1, %value = %a) : (i32, $a) -> ($a, i32) {
                %more = arith.cmpi slt, %count, %b : i32
                scf.condition(%more) %value, %count : $a, i32
              } do {
              ^bb0(%old: $a, %so_far: i32):
                %splat = vector.broadcast %so_far : i32 to $a
                %new = arith.addi %old, %splat : $a
                %next = arith.muli %so_far, %n3 : i32
                scf.yield %next, %new : i32, $a
              }"""
    yield Row("scf.while scf.condition", body, [i32(x), i32(20)], [i32(x + 1 + 3 + 9), i32(27)])

    twice = "%twice = arith.addi %b, %b : $b"
    square = "%square = arith.muli %b, %b : $b"
    body = f"%r = scf.if %a -> $r {{ {twice} scf.yield %twice : $r }} else {{ {square} scf.yield %square : $r }}"
    for flag, result in (True, 2 * x), (False, x * x):
        yield Row("scf.if", body, [mask(flag), i32(x)], [i32(result)], case=str(flag))
    body = f"""%which = arith.index_cast %a : i32 to index
               %r = scf.index_switch %which -> $r
               case 2 {{ {twice} scf.yield %twice : $r }}
               case 5 {{ {square} scf.yield %square : $r }}
               default {{ scf.yield %b : $r }}"""
    for which, result in (5, x * x), (1, x):
        yield Row("scf.index_switch", body, [i32(which), i32(x)], [i32(result)], f"case{which}")

    twice = "%twice = arith.addi %a, %a : $a"
    scope = f"({{ {twice} tpu.yield %twice : $r }}) : () -> $r"
    for ops, body in [
        (
            "scf.execute_region",
            f"%r = scf.execute_region -> $r {{ {twice} scf.yield %twice : $r }}",
        ),
        ("tpu.region tpu.yield", f'%r = "tpu.region"() {scope}'),
        ("tpu.trace", f'%r = "tpu.trace"() <{{level = 10 : i32, message = "scope"}}> {scope}'),
    ]:
        yield Row(ops, body, [i32(x)], [i32(2 * x)])


def _unstructured():
    gcd = """func.func @gcd(%x: i32, %y: i32) -> (i32, i32) {
               %zero = arith.constant 0 : i32
               cf.br ^test(%x, %y : i32, i32)
             ^test(%u: i32, %v: i32):
               %done = arith.cmpi eq, %v, %zero : i32
               cf.cond_br %done, ^end(%u : i32), ^step
             ^step:
               %rest = arith.remsi %u, %v : i32
               cf.br ^test(%v, %rest : i32, i32)
             ^end(%gcd: i32):
               func.return %gcd, %y : i32, i32
             }"""
    body = "%r, %s = func.call @gcd(%a, %b) : (i32, i32) -> (i32, i32)"
    inputs, outputs = [i32(84), i32(120)], [i32(np.gcd(84, 120)), i32(120)]
    yield Row("cf.br cf.cond_br func.call", body, inputs, outputs, functions=gcd, lowers=False)
    x = numbered(2, 3)
    swap = "func.func @swap(%x: $a, %y: $b) -> ($b, $a) { func.return %y, %x : $b, $a }"
    body = "%r, %s = func.call @swap(%a, %b) : ($a, $b) -> ($b, $a)"
    yield Row(
        "func.return", body, [i32(x), f32(0.5)], [f32(0.5), i32(x)], functions=swap, lowers=False
    )


def _promises():
    body = 'cf.assert %a, "the flag is off"\n%r = arith.addi %n1, %n2 : i32'
    yield Row("cf.assert", body, [mask(True)], [i32(3)], case="holds")
    yield Row("cf.assert", body, [mask(False)], [i32(3)], case="fails", error="the flag is off")
    body = "%r = tpu.assume_multiple %a, 8 : i32"
    yield Row("tpu.assume_multiple", body, [i32(-24)], [i32(-24)], case="holds")
    yield Row("tpu.assume_multiple", body, [i32(12)], [i32(12)], "fails", error="multiple of 8")

    body = "%poison = ub.poison : $a\n%r = tpu.concatenate %a, %poison in 0 : $a, $a -> $r"
    joined = i32([1, 2, 0, 0]).undefined_where([False, False, True, True])
    yield Row("ub.poison", body, [i32([1, 2])], [joined])


def _debugging():
    x = i32(numbered(2, 2))
    keep = "%r = arith.maxsi %a, %a : $a"
    body = f'tpu.log "$$u0 is {{}} and {{}}" {{formatted = true}} : [%b, %c] : i32, f32\n{keep}'
    prints = [f"{2**32 - 7} is -7 and 0.5"]
    yield Row("tpu.log", body, [x, i32(-7), f32(0.5)], [x], case="formatted", prints=prints)
    body = f'tpu.log "total" : [%b] : i32\n{keep}'
    yield Row("tpu.log", body, [x, i32(-7)], [x], prints=["total -7"])
    body = f'tpu.log "line" : [%b] : $b\n{keep}'
    yield Row("tpu.log", body, [x, i32([1, -2])], [x], case="vector", prints=["line [1, -2]"])
    body = f'tpu.log_buffer "top" {{shape = array<i64: 1, 2>}} : %A : $A\n{keep}'
    yield Row("tpu.log_buffer", body, [x], [x], prints=["top [[10, 11]]"])

    # These change only the profile or the speed: the kernel goes on, and prints nothing.
    for ops, body in [
        (
            "tpu.trace_start tpu.trace_stop",
            '"tpu.trace_start"() <{level = 10 : i32, message = "scope"}> : () -> ()\n"tpu.trace_stop"() : () -> ()',
        ),
        ("tpu.trace_value", 'tpu.trace_value %n3, "three" : i32'),
        ("tpu.delay", "tpu.delay %n100"),
        ("tpu.request_p_state", "tpu.request_p_state 2"),
    ]:
        yield Row(ops, f"{body}\n{keep}", [x], [x])


def _core_state():
    seed = '"tpu.prng_set_seed_32"(%n1, {}) : (i32, i32) -> ()'
    draw = '"tpu.prng_random_bits"() : () -> $r'
    body = f"""{seed.format("%n2")}
               %r = {draw}
               %next = {draw}
               {seed.format("%n2")}
               %again = {draw}
               {seed.format("%n3")}
               %other = {draw}
               %s = arith.cmpi eq, %r, %again : $r
               %as_next = arith.cmpi eq, %r, %next : $r
               %as_other = arith.cmpi eq, %r, %other : $r
               %t = arith.ori %as_next, %as_other : $t"""

    def every_bit_is_fair(words):
        return all(0.4 < np.mean(words >> bit & 1) < 0.6 for bit in range(32))

    shape = (8, 128)
    outputs = [
        satisfying("i32", shape, every_bit_is_fair),
        mask(np.ones(shape)),
        mask(np.zeros(shape)),
    ]
    yield Row("tpu.prng_random_bits tpu.prng_set_seed_32", body, [], outputs)

    yield Row(
        "tpu.iteration_bound",
        "%r = tpu.iteration_bound 0 : i32\n%s = tpu.iteration_bound 1 : i32",
        [],
        [i32(2), i32(3)],
        grid=["%i: i32", "%j: i32"],
        grid_bounds=[3],
        attributes=[f"iteration_bounds = array<i64: 2, {DYNAMIC}>"],
    )


def rows():
    for family in _structured, _unstructured, _promises, _debugging, _core_state:
        yield from family()
