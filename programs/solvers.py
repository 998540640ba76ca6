"""The solver calls of a GPU's or a TPU's program, done by LAPACK through scipy.

Each function here takes the call and one matrix of each operand, and returns that matrix's results,
in the order and with the conventions of the custom call. `find` adds the batch dimensions. A last
result named `info` is LAPACK's: 0 if all went well.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxlib.mlir import ir

from mosaic_opt.programs import hlo
from mosaic_opt.programs.callbacks import Function

Array = np.ndarray
Results = Sequence[Any]
"""None stands for a result that the call leaves unspecified."""


class SolverCall(NamedTuple):
    """What a custom call says besides its operands."""

    settings: dict[str, Any]
    results: list[hlo.Spec]


class _Solver(NamedTuple):
    """A row of the table."""

    targets: str
    """A pattern for the names of the custom calls, without their vendor's prefix."""
    rank: int
    """How many dimensions of the first operand are no batch dimensions."""
    solve: Callable[..., Results]


_SOLVERS: list[_Solver] = []
_VENDOR = r"(?:cu|hip|oneapi)?"


def _solves(targets: str, rank: int = 2) -> Callable[[Callable[..., Results]], object]:
    def register(solve: Callable[..., Results]) -> object:
        _SOLVERS.append(_Solver(targets, rank, solve))
        return solve

    return register


def find(op: ir.Operation) -> Function | None:
    """Returns the function that does a custom call's work, if it is a solver that we know."""
    target = hlo.target_of(op)
    solver = next((row for row in _SOLVERS if re.fullmatch(_VENDOR + row.targets, target)), None)
    if solver is None:
        return None
    call = SolverCall(hlo.settings_of(op), list(map(hlo.spec_of, op.results)))
    if target == "Eigh":
        call.settings["lower"] = op.attributes["backend_config"].value.startswith("1")

    def function(*operands: Array) -> list[Array]:
        results = [np.zeros(*spec) for spec in call.results]
        batch = operands[0].shape[: max(operands[0].ndim - solver.rank, 0)]
        for index in np.ndindex(batch):
            parts = solver.solve(call, *(operand[index] for operand in operands))
            for result, part in zip(results, parts, strict=True):
                if part is not None:
                    result[index] = part
        return results

    return function


def _lapack(real_name: str, complex_name: str | None, matrix: Array) -> Any:
    from scipy.linalg import get_lapack_funcs  # It takes long to import, and is seldom needed.

    name = complex_name if complex_name and np.iscomplexobj(matrix) else real_name
    return get_lapack_funcs(name, (matrix,))


_FAILED = 1
"""The `info` for a matrix with a NaN or an infinity, on which LAPACK may never end."""


# Factorizations.


@_solves("solver_getrf_ffi")
def _lu(call: SolverCall, a: Array) -> Results:
    lu, pivots, info = _lapack("getrf", None, a)(a)
    return lu, pivots + 1, info  # scipy counts from 0.


@_solves("LuDecomposition")
def _lu_with_permutation(call: SolverCall, a: Array) -> Results:
    lu, pivots, _ = _lapack("getrf", None, a)(a)
    return lu, pivots, _permutation(pivots, len(a))


@_solves("_lu_pivots_to_permutation", rank=1)
def _pivots_to_permutation(call: SolverCall, pivots: Array) -> Results:
    return [_permutation(pivots, call.results[0].shape[-1])]


def _permutation(pivots: Array, size: int) -> Array:
    """Returns the order of the rows after each was swapped with its pivot.

    >>> _permutation(np.array([2, 2]), 3).tolist()
    [2, 0, 1]
    """
    order = np.arange(size)
    for row, pivot in enumerate(pivots):
        if pivot < size:
            order[[row, pivot]] = order[[pivot, row]]
    return order


@_solves("solver_potrf_ffi")
def _cholesky(call: SolverCall, a: Array) -> Results:
    return tuple(_lapack("potrf", None, a)(a, lower=call.settings["lower"], clean=False))


@_solves("(?:solver_geqrf_ffi|Qr)")
def _qr(call: SolverCall, a: Array) -> Results:
    return tuple(_lapack("geqrf", None, a)(a)[:2])


@_solves("hybrid_geqp3")
def _pivoted_qr(call: SolverCall, a: Array, pivots: Array) -> Results:
    if pivots.any():
        raise NotImplementedError("scipy cannot hold some columns of a pivoted QR in front")
    return tuple(_lapack("geqp3", None, a)(a)[:3])


@_solves("(?:solver_orgqr_ffi|ProductOfElementaryHouseholderReflectors)")
def _householder_product(call: SolverCall, a: Array, taus: Array) -> Results:
    return tuple(_lapack("orgqr", "ungqr", a)(a, taus)[:1])


@_solves("solver_ormqr_ffi")
def _multiply_by_q(call: SolverCall, a: Array, taus: Array, c: Array) -> Results:
    side = "L" if call.settings["left"] else "R"
    transposed = "C" if np.iscomplexobj(a) else "T"
    operation = transposed if call.settings["transpose"] else "N"
    multiply = _lapack("ormqr", "unmqr", a)
    return tuple(multiply(side, operation, a[:, : len(taus)], taus, c, max(c.shape))[:1])


@_solves("solver_sytrd_ffi")
def _tridiagonal(call: SolverCall, a: Array) -> Results:
    return tuple(_lapack("sytrd", "hetrd", a)(a, lower=call.settings["lower"]))


@_solves("sparse_gtsv2_ffi", rank=1)
def _solve_tridiagonal(call: SolverCall, below: Array, d: Array, above: Array, b: Array) -> Results:
    *_, x, info = _lapack("gtsv", None, d)(below[1:], d, above[:-1], b)
    return [np.nan if info else x]


# Eigenvalues and singular values.


@_solves("(?:solver_syevd_ffi|Eigh)")
def _eigh(call: SolverCall, a: Array) -> Results:
    values, vectors, info = _lapack("syevd", "heevd", a)(a, lower=call.settings["lower"])
    return (vectors, values, info)[: len(call.results)]


def _eig(a: Array) -> tuple[Any, Any, Any, int]:
    """Returns the eigenvalues, the left and the right eigenvectors, and `info`."""
    from scipy.linalg import LinAlgError, eig

    try:
        values, left, right = eig(a, left=True, right=True)
    except (ValueError, LinAlgError):
        return np.nan, None, None, _FAILED
    return values, left, right, 0


@_solves("hybrid_eig_real")
def _eig_of_real(call: SolverCall, a: Array) -> Results:
    values, *rest = _eig(a)
    return np.real(values), np.imag(values), *rest


@_solves("hybrid_eig_comp")
def _eig_of_complex(call: SolverCall, a: Array) -> Results:
    return _eig(a)


@_solves("solver_geev_ffi")
def _geev(call: SolverCall, a: Array) -> Results:
    """The vectors of a real matrix stay as LAPACK packs them: a conjugate pair in two columns."""
    if not np.isfinite(a).all():
        return None, None, None, None, _FAILED
    *parts, left, right, info = _lapack("geev", None, a)(a)
    return None, parts[0] if len(parts) == 1 else parts[0] + 1j * parts[1], left, right, info


def _svd(call: SolverCall, a: Array) -> tuple[Any, Any, Any, int]:
    """Returns the singular values, `u`, the adjoint of `v`, and `info`."""
    if not np.isfinite(a).all():
        return None, None, None, _FAILED
    has_vectors = call.settings["compute_uv"]
    u, values, vt, info = _lapack("gesdd", None, a)(a, has_vectors, call.settings["full_matrices"])
    return (values, u, vt, info) if has_vectors else (values, None, None, info)


@_solves("solver_ges[vd]d_ffi")
def _gesvd(call: SolverCall, a: Array) -> Results:
    values, u, vt, info = _svd(call, a)
    return (
        (None, values, vt, u, info) if call.settings["transposed"] else (None, values, u, vt, info)
    )


@_solves("solver_gesvd[jp]_ffi")
def _gesvdj(call: SolverCall, a: Array) -> Results:
    values, u, vt, info = _svd(call, a)
    return None, values, u, None if vt is None else vt.conj().T, info


# Functions of single elements. A rank this high leaves them no batch dimensions.

_ANY_RANK = 64


@_solves("_threefry2x32_ffi", _ANY_RANK)
def _threefry(call: SolverCall, key0: Array, key1: Array, x0: Array, x1: Array) -> Results:
    """Threefry-2x32 with 20 rounds, from Salmon and others, "Parallel random numbers" (2011)."""
    keys = [key0, key1, key0 ^ key1 ^ np.uint32(0x1BD11BDA)]
    with np.errstate(over="ignore"):
        x0, x1 = x0 + key0, x1 + key1
        for block in range(5):
            for distance in ((13, 15, 26, 6), (17, 29, 16, 24))[block % 2]:
                x0 = x0 + x1
                x1 = (x1 << distance | x1 >> (32 - distance)) ^ x0
            x0 = x0 + keys[(block + 1) % 3]
            x1 = x1 + keys[(block + 2) % 3] + np.uint32(block + 1)
    return x0, x1


@_solves("_lgamma_ffi", _ANY_RANK)
def _lgamma(call: SolverCall, x: Array) -> Results:
    from scipy.special import gammaln

    return [gammaln(x.astype(np.float64))]


@_solves("_digamma_ffi", _ANY_RANK)
def _digamma(call: SolverCall, x: Array) -> Results:
    from scipy.special import digamma

    return [digamma(x.astype(np.float64))]
