"""Tries to parse an input in another process, before this one does.

MLIR trusts its input: corrupt bytecode can fail an assertion, follow a wild pointer or ask for
terabytes. So the program `mosaic-trial` (core/bridge/Trial.cpp) parses each input first, with
limits on time and memory. It is spawned on first use and serves all later trials. This process is
never forked, since a fork can hang beside other threads, such as those of numpy's BLAS.

The trial fails closed: an input is safe only if the program has said so.
"""

import atexit
import enum
import os
import signal
import socket
import struct
import threading
from contextlib import suppress

from mosaic_opt.core.ir import bridge

PROGRAM = os.path.join(os.path.dirname(bridge.__file__), "mosaic-trial")

# Sound input needs under a tenth of each of these limits.
BASE_CPU_SECONDS = 5
INPUT_BYTES_PER_CPU_SECOND = 100_000
BASE_MEMORY_BYTES = 1 << 30
MEMORY_BYTES_PER_INPUT_BYTE = 1024

WALL_SECONDS_PER_CPU_SECOND = 6
"""The limit by the clock is a multiple of that on CPU time, to allow for a busy machine."""

GRACE_SECONDS = 5
"""How long the program has to answer, after it should have stopped its worker."""


class Verdict(enum.Enum):
    """What became of a trial. The values are the bytes that the program answers with."""

    SURVIVED = b"S"
    """MLIR parsed the input, or refused it in an orderly way."""
    TOO_DEEP = b"D"
    CRASHED = b"C"
    """MLIR crashed, or ran out of memory or CPU time."""
    TIMED_OUT = b"T"
    NOT_TRIED = b"N"
    """No process could be started, or the program ended before it had answered."""


class _TrialProgram:
    """A running `mosaic-trial`, and the socket to it. It ends when the socket is closed."""

    def __init__(self) -> None:
        self.connection, theirs = socket.socketpair()
        try:
            self._pid = os.posix_spawn(
                PROGRAM,
                [PROGRAM],
                os.environ,
                file_actions=[
                    (os.POSIX_SPAWN_DUP2, theirs.fileno(), 0),
                    (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
                    (os.POSIX_SPAWN_DUP2, 1, 2),
                ],
                # It must not get the terminal's Ctrl-C, nor inherit how we treat signals.
                setpgroup=0,
                setsigdef=[signal.SIGALRM, signal.SIGCHLD],
                setsigmask=[],
            )
        except OSError:
            self.connection.close()
            raise
        finally:
            theirs.close()

    def ask(self, source: bytes, max_nesting: int) -> Verdict:
        """Runs one trial. Raises `OSError` if the program is gone, or does not answer in time."""
        cpu_seconds = BASE_CPU_SECONDS + len(source) // INPUT_BYTES_PER_CPU_SECOND
        wall_seconds = WALL_SECONDS_PER_CPU_SECOND * cpu_seconds
        memory_bytes = BASE_MEMORY_BYTES + MEMORY_BYTES_PER_INPUT_BYTE * len(source)
        request = struct.pack(
            "5Q", len(source), max_nesting, cpu_seconds, wall_seconds, memory_bytes
        )
        self.connection.settimeout(wall_seconds + GRACE_SECONDS)
        self.connection.sendall(request, socket.MSG_NOSIGNAL)
        self.connection.sendall(source, socket.MSG_NOSIGNAL)
        answer = self.connection.recv(1)
        if not answer:
            raise ConnectionResetError
        return Verdict(answer)

    def stop(self) -> None:
        """Ends the program and its worker, whatever they are doing."""
        with suppress(ChildProcessError, ProcessLookupError):
            # Its number may belong to another process once it has ended.
            ended, _ = os.waitpid(self._pid, os.WNOHANG)
            if not ended:
                os.killpg(self._pid, signal.SIGKILL)
                os.waitpid(self._pid, 0)
        self.connection.close()


_lock = threading.Lock()
_program: _TrialProgram | None = None


def try_parsing(source: bytes, max_nesting: int) -> Verdict:
    """Says whether MLIR can parse and print this text or bytecode without harm."""
    with _lock:
        verdict = _ask(source, max_nesting)
        if verdict is Verdict.NOT_TRIED:  # Someone may have killed the program while it was idle.
            verdict = _ask(source, max_nesting)
        return verdict


def _ask(source: bytes, max_nesting: int) -> Verdict:
    global _program
    try:
        if _program is None:
            _program = _TrialProgram()
        return _program.ask(source, max_nesting)
    except OSError as error:
        stop()
        return Verdict.TIMED_OUT if isinstance(error, TimeoutError) else Verdict.NOT_TRIED
    except BaseException:  # After Ctrl-C, the next trial would get this one's answer.
        stop()
        raise


def stop() -> None:
    """Ends the program, if it is running. The next trial starts another."""
    global _program
    program, _program = _program, None
    if program is not None:
        program.stop()


def _disown() -> None:
    """Leaves the program to the parent, in a process that the user has forked."""
    global _lock, _program
    if _program is not None:
        _program.connection.close()
    _lock, _program = threading.Lock(), None


atexit.register(stop)
os.register_at_fork(after_in_child=_disown)
