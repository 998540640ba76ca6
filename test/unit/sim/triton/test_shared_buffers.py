"""Shared memory gives what was last written, however its buffers overlap."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mosaic_opt.sim.triton.shared_memory import Buffer, SharedMemory
from mosaic_opt.sim.values import Value

SIZE = 16
unit_lists = st.lists(st.integers(0, SIZE - 1), min_size=1, unique=True)


@given(
    st.lists(unit_lists, min_size=4, max_size=4),
    st.lists(st.tuples(st.integers(0, 3), st.booleans()), max_size=12),
)
def test_a_read_agrees_with_a_plain_array(places, accesses):
    memory, plain = SharedMemory(SIZE, 1, None, has_barriers=False), np.arange(SIZE, dtype=np.uint8)
    memory.write(Buffer(memory, np.arange(SIZE)[:, None]), Value(plain.copy()))
    buffers = [Buffer(memory, np.array(units)[:, None]) for units in places]
    for turn, (number, writes) in enumerate(accesses, 1):
        units, buffer = places[number], buffers[number]
        if writes:
            plain[units] = SIZE * turn + np.arange(len(units))
            memory.write(buffer, Value(plain[units]))
        else:
            np.testing.assert_array_equal(memory.read(buffer).bits, plain[units])
        assert buffer.overlaps(buffers[0]) == bool(set(units) & set(places[0]))
