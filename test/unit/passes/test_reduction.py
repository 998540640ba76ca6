"""Whatever a kernel is reduced for, the result is valid, has it, and has little else."""

import random

from hypothesis import given, settings
from hypothesis import strategies as st
from support import parse_trusted
from triton_programs import random_ttir

from mosaic_opt.core.ir import nested_ops
from mosaic_opt.passes.reduce.search import Reducer


def names_in(module):
    return [op.name for op in nested_ops(module)]


@settings(max_examples=15)
@given(st.integers(0, 1 << 32))
def test_only_the_op_that_matters_is_left_with_what_it_needs(seed):
    rng = random.Random(seed)
    module = parse_trusted(random_ttir(rng)).module
    text, wanted = str(module), rng.choice(["tt.load", "tt.store"])
    seen = []

    def is_interesting(candidate):
        seen.append(candidate.verify())
        return wanted in names_in(candidate)

    reducer = Reducer(module, is_interesting)
    reducer.run()
    names = names_in(reducer.best)
    assert all(seen) and str(module) == text
    assert names.count(wanted) == names.count("tt.store") == 1
    assert len(names) < 20 and not {"scf.for", "scf.if"} & set(names)
