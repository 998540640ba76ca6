"""Reading a command's input and writing its output."""

import io
import os
import re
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


def _descriptor_named(path: str) -> int | None:
    """Returns the number of the open file that a path such as `/dev/stdout` stands for."""
    path = {"/dev/stdout": "/dev/fd/1", "/dev/stderr": "/dev/fd/2"}.get(path, path)
    found = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d{1,9})", path)
    return int(found[1]) if found else None


def _is_a_stream(path: str) -> bool:
    """Says whether a path is a device, a pipe or an open file, none of which can be replaced."""
    return _descriptor_named(path) is not None or (
        os.path.exists(path) and not os.path.isfile(path)
    )


def _open_stream(path: str) -> BinaryIO:
    """Opening an open file's path anew would cut off what has been written to it."""
    descriptor = _descriptor_named(path)
    return open(path if descriptor is None else os.dup(descriptor), "wb")


@contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """Gives a file that takes the place of `path` in one step. A failure leaves what was there."""
    try:
        if _is_a_stream(path):
            yield (held := io.BytesIO())  # A writer may seek, which those cannot, or only claim to.
            with _open_stream(path) as stream:
                stream.write(held.getbuffer())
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
