"""Random kernels that load a value, pass it through a chain of steps, and store it.

A step takes the program and a value, adds ops, and returns the next value. One that does not suit
the value returns it as it is.
"""

from programs import WIDTHS

from random_kernels import arithmetic, control, moves
from random_kernels.limits import can_access_through
from random_kernels.program import RandomProgram
from random_kernels.views import PARTS


def _fork(p, value):
    """Gives the value a second user."""
    step = p.chance.choice([moves.extract, moves.transpose, arithmetic.convert, arithmetic.combine])
    p.store(step(p, value))
    return value


STEPS = [*moves.STEPS, *arithmetic.STEPS, *control.STEPS, _fork]


def random_chain(chance, most_vregs=48, views=PARTS):
    p = RandomProgram(chance, most_vregs, views)
    value = p.load(p.random_shape(), chance.choice(list(WIDTHS)))
    for _ in range(chance.randrange(7)):
        value = chance.choice(STEPS)(p, value)
    p.store(value)
    p.must_lower = all(map(can_access_through, p.view_chains))
    return p
