"""Whole JAX programs: editing them, and running them on the CPU with their kernels simulated.

These modules work on StableHLO through jaxlib's own copy of MLIR, so they need the `jax` extra.
They know no backend: a kernel is a custom call, for which the API gives them a function of arrays.

| Module | Job |
|---|---|
| `jax_internals.py` | All that touches JAX's private names |
| `hlo.py` | Finding ops, and reading their types and attributes |
| `callbacks.py` | Turning a custom call into a call of a Python function, on one device or many |
| `cpu_forms.py`, `solvers.py` | What a CPU does in place of the ops that only a TPU or a GPU has |
| `stored.py` | Reading and writing an export or a StableHLO module |
| `narrowing.py` | Keeping one platform, fixing symbolic sizes, and placing results |
"""
