"""NVIDIA's own tools, which we may not ship: its math library, libdevice, and its assembler, ptxas.

They come from the wheels of our `cuda` extra, or else from an installed toolkit.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mosaic_opt.core.diagnostics import MosaicError

REMEDY = "install mosaic-opt's `cuda` extra, or set CUDA_HOME to a CUDA toolkit"

_WHEEL_FOLDERS = ("nvidia/cu13", "nvidia/cuda_nvcc")
"""Where the wheels of CUDA 13, and those of CUDA 12, put their toolkits."""


def _toolkits() -> Iterator[Path]:
    """Yields the folders that may be toolkits. One that the user names is the only one."""
    if named := os.environ.get("CUDA_HOME"):
        yield Path(named)
        return
    yield from (Path(packages, folder) for packages in sys.path for folder in _WHEEL_FOLDERS)
    if ptxas := shutil.which("ptxas"):
        yield Path(ptxas).resolve().parent.parent
    yield Path("/usr/local/cuda")
    yield Path("/usr/lib/cuda")  # Debian's package.


def _find(relative_path: str) -> Path | None:
    paths = (toolkit / relative_path for toolkit in _toolkits())
    return next((path for path in paths if path.is_file()), None)


def find_libdevice() -> Path | None:
    return _find("nvvm/libdevice/libdevice.10.bc")


def find_ptxas() -> Path | None:
    return _find("bin/ptxas")


class Assembled(NamedTuple):
    """A cubin, and what ptxas says that each thread of its kernel needs."""

    cubin: bytes
    registers: int
    stack_bytes: int
    spill_store_bytes: int
    spill_load_bytes: int
    remarks: list[str]
    """Its warnings, such as that it had to run `wgmma`s one after another."""


def assemble(ptx: bytes, architecture: str, source_name: str) -> Assembled:
    """Runs ptxas. Raises `MosaicError` if there is none, or if it refuses the PTX."""
    ptxas = find_ptxas()
    if ptxas is None:
        raise MosaicError.at(source_name, f"a cubin needs NVIDIA's ptxas; {REMEDY}")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.ptx").write_bytes(ptx)
        flags = [f"-arch={architecture}", "--verbose", "--generate-line-info"]
        try:
            done = subprocess.run(
                [ptxas.absolute(), *flags, "kernel.ptx", "-o", "kernel.cubin"],
                cwd=folder,
                capture_output=True,
                text=True,
                errors="replace",
            )
        except OSError as error:
            raise MosaicError.at(source_name, f"cannot run {ptxas}: {error.strerror}") from None
        if done.returncode:
            raise _refusal(done.stderr, ptx.decode(errors="replace"), source_name)
        cubin = Path(folder, "kernel.cubin").read_bytes()

    def figure(unit: str) -> int:
        return max(map(int, re.findall(rf"(\d+) {unit}", done.stderr)), default=0)

    return Assembled(
        cubin=cubin,
        registers=figure("registers"),
        stack_bytes=figure("bytes stack frame"),
        spill_store_bytes=figure("bytes spill stores"),
        spill_load_bytes=figure("bytes spill loads"),
        remarks=re.findall(r"(?:warning *: |(?=Potential Performance Loss))(.*)", done.stderr),
    )


def _refusal(log: str, ptx: str, source_name: str) -> MosaicError:
    """Returns ptxas's first error, at the line of the user's that the PTX came from."""
    found = re.search(r"(?:line (\d+); )?(?:error|fatal) *: (.*)", log)
    if found is None:
        return MosaicError.at(source_name, f"ptxas failed: {log.strip() or 'it gave no reason'}")
    earlier = "\n".join(ptx.split("\n")[: int(found[1] or 0)])
    files = dict(re.findall(r'\.file\s+(\d+) "(.*)"', ptx))
    where = source_name
    for file, line, column in re.findall(r"\.loc\s+(\d+) ([1-9]\d*) (\d+)", earlier)[-1:]:
        where = f"{files[file]}:{line}:{column}"
    return MosaicError.at(where, f"ptxas refuses the kernel: {found[2]}")
