"""Prints StableHLO bytecode as text, through the `jax` extra. We have no StableHLO of our own.

jaxlib does that in another process. Its reader trusts its input as ours does, and a command should
not pay for loading it unless a kernel's call is asked for.
"""

import sys

_TIMEOUT_SECONDS = 120
_PRINTER = """
import sys
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import chlo, sdy, stablehlo

with ir.Context() as context:
    for dialect in chlo, sdy, stablehlo:
        dialect.register_dialect(context)
    context.allow_unregistered_dialects = True
    module = stablehlo.deserialize_portable_artifact(context, sys.stdin.buffer.read())
    module.operation.print(large_elements_limit=16, file=sys.stdout.buffer, binary=True)
"""


class Unreadable(Exception):
    """The program cannot be printed. The message says why, and what to do."""


def print_program(bytecode: bytes) -> bytes:
    """Returns the text of a program, without its large constants."""
    import importlib.util
    import subprocess

    if importlib.util.find_spec("jaxlib") is None:
        raise Unreadable("install this package with its `jax` extra")
    command = [sys.executable, "-P", "-c", _PRINTER]
    try:
        done = subprocess.run(
            command, input=bytecode, capture_output=True, timeout=_TIMEOUT_SECONDS, check=True
        )
    except (OSError, subprocess.SubprocessError):
        raise Unreadable(
            "the installed jaxlib cannot read the program, which may be newer"
        ) from None
    return done.stdout
