"""Writing each kernel of a file to a file of its own."""

import re
from collections.abc import Callable
from pathlib import Path

from mosaic_opt.api.translation import OutputForm, Translation
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.files import replacing
from mosaic_opt.serde.hosts.host import Host
from mosaic_opt.serde.hosts.stored_kernel import KernelErrors, StoredKernel, open_kernels

_SUFFIXES = {"text": ".mlir", "bytecode": ".mlirbc", "base64": ".b64"}
"""Any other form is its own suffix."""
_MAX_STEM = 100
"""The most characters of a kernel's name in its file's, well under any file system's limit."""


def extract_kernels(
    host: Host,
    folder: Path,
    *,
    choice: str | None,
    translation: Translation,
    form: OutputForm,
    on_written: Callable[[Path], None],
) -> None:
    """Writes the chosen kernels into a folder, and gives `on_written` each file's path.

    If a translation fails, nothing is written. A kernel that cannot be opened is reported after
    the others have been written.
    """
    files: dict[Path, bytes] = {}
    taken: set[str] = set()
    unopened = None
    try:
        for stored in open_kernels(host, choice):
            stem = _choose_stem(stored, taken)
            taken.add(stem.lower())
            suffix = _SUFFIXES.get(form, f".{form}")
            files[folder / f"{stem}{suffix}"] = translation.emit(stored, form)
    except KernelErrors as error:
        unopened = error
    for path, data in files.items():
        write_inside_folder(path, data)
        on_written(path)
    if unopened:
        raise unopened


def _choose_stem(stored: StoredKernel, taken: set[str]) -> str:
    """Returns a kernel's name in a form that is no path and no flag, and is not taken.

    `taken` is in lower case, since some file systems do not tell the cases apart.
    """
    stem = re.sub(r"[^A-Za-z0-9_-]", "_", stored.name)[:_MAX_STEM].lstrip("-") or "kernel"
    return f"{stem}.{stored.number}" if stem.lower() in taken else stem


def write_inside_folder(path: Path, data: bytes) -> None:
    """Writes a file, and makes its folder if that is missing."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_symlink():  # It could lead out of the folder.
            path.unlink()
    except OSError as error:
        raise MosaicError.at(str(path.parent), f"cannot write there: {error.strerror}") from None
    with replacing(str(path)) as file:
        file.write(data)
