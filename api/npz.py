"""The `.npz` files that hold operands and results."""

import zipfile
from collections.abc import Iterator, Mapping

import numpy as np

from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.files import replacing
from mosaic_opt.core.signature import stray_names
from mosaic_opt.sim.arrays import is_unfilled, unfilled

MAX_BYTES = 16 << 30
"""The most that all the arrays of one file may take, once they are unpacked."""

_UNFILLED = "undefined"
"""The member that lists the operands whose arrays give only a shape and a type."""


class Archive(Mapping[str, np.ndarray]):
    """The arrays of a file. Each is read when it is asked for, so only those in use take memory."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._unfilled: list[str] = []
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
        self._unfilled = self[_UNFILLED].ravel().tolist() if _UNFILLED in self else []
        self._members.pop(_UNFILLED, None)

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
                array = np.lib.format.read_array(file, allow_pickle=False)  # It would run code.
        except Exception as error:  # Damage surfaces from zipfile, zlib, tokenize and numpy alike.
            raise MosaicError.at(self._path, f"cannot read {name}: {error}") from None
        return unfilled(array.shape, array.dtype) if name in self._unfilled else array


def open_operands(path: str) -> Archive:
    """Opens the file of `--args`, in which every array must be an operand or an expected result."""
    archive = Archive(path)
    if strays := [name for name in stray_names(archive) if name != "grid"]:  # That is Triton's.
        remedy = "name them as in numpy.savez(file, in0=..., out0=...)"
        raise MosaicError.at(path, f"no operand is called {', '.join(strays)}; {remedy}")
    return archive


def save(path: str, arrays: Mapping[str, np.ndarray]) -> None:
    """Writes arrays to a file, which is left as it was if that fails."""
    if names := [name for name, array in arrays.items() if is_unfilled(array)]:
        arrays = {**arrays, _UNFILLED: np.array(names)}
    arrays = {name: _in_a_type_of_numpy(array) for name, array in arrays.items()}
    with replacing(path) as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]  # No array is named allow_pickle.


def _in_a_type_of_numpy(array: np.ndarray) -> np.ndarray:
    """Widens the types of ml_dtypes, whose names an `.npz` cannot hold."""
    if array.dtype.type.__module__ == "numpy":
        return array
    is_integer = "int" in array.dtype.name
    return array.astype(np.int8 if is_integer else np.float32)
