"""`mosaic-translate --list` on a large HLO dump, beside itself on a smaller one."""

import base64
import json
from collections.abc import Iterator
from pathlib import Path

from measure import KERNELS, MIB, find_program, format_row, measure_in_turn

import mosaic_opt
from mosaic_opt.mlir import ir

BYTES_PER_KERNEL = 200_000


def _format_custom_call(kernel: mosaic_opt.Kernel, number: int) -> str:
    """Returns a line of HLO that calls the kernel, which it renames so that no two are equal."""
    name = ir.StringAttr.get(f"kernel_{number}", kernel.module.context)
    kernel.module.attributes["sym_name"] = name
    body = base64.b64encode(mosaic_opt.serialize(kernel)).decode()
    config = json.dumps({"custom_call_config": {"body": body, "serialization_format": 1}})
    target = 'custom_call_target="tpu_custom_call"'
    return f"  %k.{number} = f32[8] custom-call(), {target}, backend_config={config}\n"


def write_dump(file: Path, kernel_count: int) -> None:
    """Writes the production kernels in turn, with plain HLO between them."""
    kernels = [mosaic_opt.load(path) for path in sorted(KERNELS.glob("*.v9.mlirbc"))]
    with file.open("w") as dump:
        dump.write("HloModule large\n\nENTRY main {\n")
        for number in range(kernel_count):
            dump.write(_format_custom_call(kernels[number % len(kernels)], number))
            while (offset := dump.tell()) < (number + 1) * BYTES_PER_KERNEL:
                filler = f"  %add.{offset} = f32[8,128]{{1,0}} add(%x.{offset}, %y.{offset})\n"
                dump.write(filler * 20)
        dump.write("}\n")


def rows(work: Path) -> Iterator[str]:
    translate = find_program("mosaic-translate")
    large_dump, small_dump = work / "500.hlo", work / "50.hlo"
    write_dump(large_dump, kernel_count=500)
    write_dump(small_dump, kernel_count=50)
    large, small = measure_in_turn(
        [translate, large_dump, "--list"], [translate, small_dump, "--list"], rounds=1
    )
    job = "List 500 kernels in 100 MB of HLO, beside 50 in 10 MB"
    yield format_row(job, large.seconds, small.seconds, "s")
    job = "The same, peak memory, beside the size of the file"
    yield format_row(job, large.megabytes, large_dump.stat().st_size / MIB, "MB")
