"""Writes `serde/tpu/releases.json`: what each JAX release can read, as the release itself answers.

Usage: survey_releases.py RECORDS.json PYTHON..., with one Python for each release, oldest first.
"""

import base64
import contextlib
import importlib
import io
import itertools
import json
import re
import subprocess
import sys
from pathlib import Path

import mosaic_opt
from mosaic_opt import LATEST_VERSION
from mosaic_opt.core.ir import nested_ops
from mosaic_opt.mlir import ir
from mosaic_opt.serde.compat.container import Container, varint
from mosaic_opt.serde.framework import features
from mosaic_opt.serde.tpu import features as tpu_features
from mosaic_opt.serde.tpu.idioms import idioms_of

HERE = Path(__file__).parent
DIALECTS = ("arith", "cf", "func", "math", "memref", "scf", "tpu", "ub", "vector")
RETIRED = ("vector.extractelement", "vector.insertelement", "vector.splat")


def op_names():
    modules = (importlib.import_module(f"mosaic_opt.mlir.dialects.{each}") for each in DIALECTS)
    views = (view for module in modules for view in vars(module).values())
    return sorted({*RETIRED, *(getattr(view, "OPERATION_NAME", "func.func") for view in views)})


def texts(records):
    """An example of each type and attribute, and of each case of an enum, by its feature."""
    examples = ["!tpu.semaphore", "!tpu.dma_semaphore", *features.SMALL_FLOATS]
    for name in records["!instanceof"]["AttrOrTypeDef"]:
        record = records[name]
        if name.startswith("TPU_"):
            examples += re.findall(r"[#!]tpu\.\w+<.*?>(?=[,}>\s`]|$)", record["description"] or "")
            enum = records.get(name.removesuffix("Attr"), {})
            cases = (records[each["def"]]["str"] for each in enum.get("enumerants", ()))
            examples += [f"#tpu.{record['mnemonic']}<{case}>" for case in cases]
    found = {}
    for text in sorted(examples, key=len):
        for feature in tpu_features.of_text(text) - found.keys():
            found[feature] = text
    return found


def bytecode(attribute, entry=None):
    """A module with this attribute, which may be stored as another entry."""
    file = io.BytesIO()
    ir.Module.parse(f"module attributes {{a.b = {attribute}}} {{}}").operation.write_bytecode(
        file, 0
    )
    container = Container.read(file.getvalue())
    if entry:
        tables = container.entries()
        stored = f"{attribute}\0".encode()
        container.set_entries(
            *(
                [
                    each._replace(is_binary=True, data=entry) if each.data == stored else each
                    for each in table
                ]
                for table in tables
            )
        )
    return base64.b64encode(container.write()).decode()


def idioms():
    """For each wire version, the example of each idiom that it can hold."""
    found = {}
    for text in (HERE / "idioms.mlir").read_text().split("// -----"):
        kernel = mosaic_opt.run_pipeline(mosaic_opt.parse(text), "strip-debuginfo")
        (name,) = {each for op in nested_ops(kernel.module) for each in idioms_of(op, op.name)}
        for version in range(1, LATEST_VERSION + 1):
            with contextlib.suppress(mosaic_opt.MosaicError):
                data = mosaic_opt.serialize(kernel, version, released_only=True)
                found.setdefault(version, {})[name] = base64.b64encode(data).decode()
    return found


def main(records, *pythons):
    with ir.Context():
        files = {
            features.RANGES: bytecode('loc("f":1:2 to :9)'),
            features.BINARY_FLOATS: bytecode("f8E5M2", varint(22)),
            features.BINARY_MAPS: bytecode("affine_map<(d0) -> (d0)>", varint(23) + varint(1 << 2)),
            features.BINARY_STRIDES: bytecode("strided<[1]>", b"".join(map(varint, (25, 0, 1, 2)))),
        }
    asked = {
        "ops": op_names(),
        "texts": texts(json.loads(Path(records).read_text())),
        "files": files,
        "idioms": idioms(),
        "versions": list(range(1, LATEST_VERSION + 1)),
    }
    releases, known = {}, {}
    for python in pythons:
        name = subprocess.check_output(
            [python, "-I", "-c", "import jaxlib.version as v; print(v.__version__)"], text=True
        ).strip()
        probe = [python, "-I", HERE / "probe_release.py"]
        answers = json.loads(subprocess.check_output(probe, input=json.dumps(asked), text=True))
        releases[name], known[name] = (
            [answers["version"], answers["stablehlo"]],
            {*answers["known"]},
        )
        if "tpu.wait_dma" in known[name] and "tpu.wait_dma wait_target" not in known[name]:
            known[name] = known[name] - {"tpu.wait_dma"} | {tpu_features.FIRST_WAIT}

    spans = {}
    for feature in sorted(set().union(*known.values())):
        for has, run in itertools.groupby(releases, lambda name: feature in known[name]):  # noqa: B023
            if has:
                first, *_, last = [*run] * 2
                spans.setdefault(f"{first} {last}", []).append(feature)
    order = sorted(spans, key=lambda span: [list(releases).index(each) for each in span.split()])
    tables = {"releases": releases, "known": {span: spans[span] for span in order}}
    lines = {
        key: ",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in table.items())
        for key, table in tables.items()
    }
    text = ",\n".join(f' "{key}": {{\n{rows}\n }}' for key, rows in lines.items())
    (HERE.parent / "serde" / "tpu" / "releases.json").write_text(f"{{\n{text}\n}}\n")


main(*sys.argv[1:])
