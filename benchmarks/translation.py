"""`mosaic-translate --list` on large HLO dumps, beside itself on a smaller one."""

import base64
import json
from collections.abc import Iterator
from pathlib import Path

from measure import HERE, in_turn, program, row

import mosaic_opt

BYTES_PER_KERNEL = 200_000


def write_dump(file: Path, kernel_count: int) -> None:
    """Production kernels in turn, each under a name of its own, among plain HLO."""
    kernels = [mosaic_opt.load(each) for each in sorted((HERE / "kernels").glob("*.v9.mlirbc"))]
    with file.open("w") as out:
        out.write("HloModule large\n\nENTRY main {\n")
        for number in range(kernel_count):
            kernel = kernels[number % len(kernels)]
            name = mosaic_opt.mlir.ir.StringAttr.get(f"kernel_{number}", kernel.module.context)
            kernel.module.attributes["sym_name"] = name
            body = base64.b64encode(mosaic_opt.serialize(kernel)).decode()
            config = json.dumps({"custom_call_config": {"body": body, "serialization_format": 1}})
            target = 'custom_call_target="tpu_custom_call"'
            out.write(f"  %k.{number} = f32[8] custom-call(), {target}, backend_config={config}\n")
            while (done := out.tell()) < (number + 1) * BYTES_PER_KERNEL:
                out.write(f"  %add.{done} = f32[8,128]{{1,0}} add(%x.{done}, %y.{done})\n" * 20)
        out.write("}\n")


def rows(work: Path) -> Iterator[str]:
    ours, files = program("mosaic-translate", "run `make bench`"), []
    for count in 500, 50:
        files.append(work / f"{count}.hlo")
        write_dump(files[-1], count)
    large, small = in_turn(*([ours, each, "--list"] for each in files), rounds=1)
    label = "List 500 kernels in 100 MB of HLO, beside 50 in 10 MB"
    yield row(label, large.seconds, small.seconds, "s")
    size = files[0].stat().st_size / (1 << 20)
    yield row("The same, peak memory, beside the size of the file", large.megabytes, size, "MB")
