"""The `.npz` files that hold operands and results."""

import zipfile
from collections.abc import Iterator, Mapping

import numpy as np

from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.files import replacing

MAX_BYTES = 16 << 30
"""The most that all the arrays of one file may take, once they are unpacked."""


class Archive(Mapping[str, np.ndarray]):
    """The arrays of a file. Each is read when it is asked for, so only those in use take memory."""

    def __init__(self, path: str) -> None:
        self._path = path
        try:
            self._zip = zipfile.ZipFile(path)
        except OSError as error:
            raise MosaicError.at(path, f"cannot read it: {error.strerror}") from None
        except (zipfile.BadZipFile, NotImplementedError, UnicodeError):
            message = (
                "this is no .npz file, or it is cut off; write it with numpy.savez(file, in0=...)"
            )
            raise MosaicError.at(path, message) from None
        self._members = {info.filename.removesuffix(".npy"): info for info in self._zip.infolist()}
        if sum(info.file_size for info in self._members.values()) > MAX_BYTES:
            raise MosaicError.at(path, f"its arrays are over the limit of {MAX_BYTES >> 30} GiB")

    def __contains__(self, name: object) -> bool:
        return name in self._members

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def __getitem__(self, name: str) -> np.ndarray:
        member = self._members[name]
        try:
            with self._zip.open(member) as file:
                return np.lib.format.read_array(file, allow_pickle=False)  # It would run code.
        except Exception as error:  # Damage surfaces from zipfile, zlib, tokenize and numpy alike.
            raise MosaicError.at(self._path, f"cannot read {name}: {error}") from None


def save(path: str, arrays: Mapping[str, np.ndarray]) -> None:
    """Writes arrays to a file, which is left as it was if that fails."""
    with replacing(path) as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]  # No array is named allow_pickle.
