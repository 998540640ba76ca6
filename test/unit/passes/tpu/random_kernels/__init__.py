"""Generators of random kernels. Each takes a `random.Random`, and returns a `RandomProgram`."""

from random_kernels.chains import random_chain
from random_kernels.copies import random_copy
from random_kernels.relayouts import random_relayout

__all__ = ["random_chain", "random_copy", "random_relayout"]
