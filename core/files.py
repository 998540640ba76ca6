"""Reading a command's input and writing its output."""

import io
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from mosaic_opt.core.diagnostics import MosaicError

MAX_INPUT_BYTES = 512 << 20


def display_name(path: str) -> str:
    return "<stdin>" if path == "-" else path


def read_input(path: str) -> bytes:
    """Returns the contents of a file, or of stdin for `-`. It stops just past the limit."""
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            too_large = os.fstat(file.fileno()).st_size > MAX_INPUT_BYTES
            data = b"" if too_large else file.read(MAX_INPUT_BYTES + 1)
    except OSError as error:
        raise MosaicError.at(display_name(path), f"cannot read it: {error.strerror}") from None
    if too_large or len(data) > MAX_INPUT_BYTES:
        limit = MAX_INPUT_BYTES >> 20
        raise MosaicError.at(display_name(path), f"the input is over the limit of {limit} MiB")
    return data


@contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """Gives a file that takes the place of `path` in one step. A failure leaves what was there."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # A device or a pipe.
            yield (held := io.BytesIO())  # A writer may seek, which those cannot, or only claim to.
            Path(path).write_bytes(held.getbuffer())
            return
        target = Path(os.path.realpath(path))
        draft = target.with_name(f".mosaic-{os.urandom(8).hex()}.tmp")
        try:
            with draft.open("wb") as file:
                yield file
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise MosaicError.at(path, f"cannot write it: {error.strerror}") from None
