"""Writes `serde/tpu/releases.json`: what each JAX release can read, as the release itself answers.

Usage: survey_releases.py RECORDS.json PYTHON..., with one Python for each release, oldest first.
"""

import base64
import contextlib
import importlib
import itertools
import json
import re
import subprocess
import sys
from pathlib import Path

import mosaic_opt
from mosaic_opt import LATEST_VERSION
from mosaic_opt.api.kernels import write_bytecode
from mosaic_opt.core.ir import nested_ops
from mosaic_opt.dialects.tpu.idioms import idioms_of
from mosaic_opt.mlir import ir
from mosaic_opt.serde.compat.container import Container, varint
from mosaic_opt.serde.framework import features
from mosaic_opt.serde.tpu import features as tpu_features

HERE = Path(__file__).parent
DIALECTS = ("arith", "cf", "func", "math", "memref", "scf", "tpu", "ub", "vector")
RETIRED = ("vector.extractelement", "vector.insertelement", "vector.splat")


def op_names(dialects):
    modules = (importlib.import_module(f"mosaic_opt.mlir.dialects.{name}") for name in dialects)
    views = (view for module in modules for view in vars(module).values())
    return sorted({*RETIRED, *(getattr(view, "OPERATION_NAME", "func.func") for view in views)})


def example_texts(records):
    """Returns an example of each type and attribute, and each case of an enum, by feature."""
    examples = ["!tpu.semaphore", "!tpu.dma_semaphore", *features.SMALL_FLOATS]
    for name in records["!instanceof"]["AttrOrTypeDef"]:
        record = records[name]
        if name.startswith("TPU_"):
            examples += re.findall(r"[#!]tpu\.\w+<.*?>(?=[,}>\s`]|$)", record["description"] or "")
            enum = records.get(name.removesuffix("Attr"), {})
            cases = (records[case["def"]]["str"] for case in enum.get("enumerants", ()))
            examples += [f"#tpu.{record['mnemonic']}<{case}>" for case in cases]
    found = {}
    for text in sorted(examples, key=len):
        for feature in tpu_features.of_text(text) - found.keys():
            found[feature] = text
    return found


def example_bytecode(attribute, binary_form=None):
    """Returns a module with this attribute in base64. The attribute may be stored in binary."""
    module = ir.Module.parse(f"module attributes {{a.b = {attribute}}} {{}}")
    container = Container.read(write_bytecode(module.operation))

    def store_in_binary(entry):
        is_the_attribute = entry.data == f"{attribute}\0".encode()
        return entry._replace(is_binary=True, data=binary_form) if is_the_attribute else entry

    if binary_form:
        container.set_entries(*(list(map(store_in_binary, table)) for table in container.entries()))
    return base64.b64encode(container.write()).decode()


def example_idioms():
    """Returns, for each wire version, the example of each idiom that it can hold."""
    found = {}
    for text in (HERE / "idioms.mlir").read_text().split("// -----"):
        kernel = mosaic_opt.run_pipeline(mosaic_opt.parse(text), "strip-debuginfo")
        (name,) = {idiom for op in nested_ops(kernel.module) for idiom in idioms_of(op, op.name)}
        for version in range(1, LATEST_VERSION + 1):
            with contextlib.suppress(mosaic_opt.MosaicError):
                data = mosaic_opt.serialize(kernel, version, released_only=True)
                found.setdefault(version, {})[name] = base64.b64encode(data).decode()
    return found


def example_files():
    """Returns a module for each form of bytecode, by feature."""
    # A binary entry is the builtin dialect's code for its kind, and then its fields.
    binary_float = varint(22)
    binary_map = varint(23) + varint(1 << 2)
    binary_strides = b"".join(map(varint, (25, 0, 1, 2)))
    with ir.Context():
        return {
            features.RANGES: example_bytecode('loc("f":1:2 to :9)'),
            features.BINARY_FLOATS: example_bytecode("f8E5M2", binary_float),
            features.BINARY_MAPS: example_bytecode("affine_map<(d0) -> (d0)>", binary_map),
            features.BINARY_STRIDES: example_bytecode("strided<[1]>", binary_strides),
        }


def make_questions(records):
    """Returns what `probe_release.py` is asked."""
    return {
        "backend": "tpu",
        "ops": op_names(DIALECTS),
        "texts": example_texts(records),
        "files": example_files(),
        "idioms": example_idioms(),
        "versions": list(range(1, LATEST_VERSION + 1)),
    }


def ask_release(python, questions):
    """Returns the name of the release that a Python has, and its answers."""
    print_version = "import jaxlib.version as v; print(v.__version__)"
    name = subprocess.check_output([python, "-I", "-c", print_version], text=True).strip()
    probe = [python, "-I", HERE / "probe_release.py"]
    answers = json.loads(subprocess.check_output(probe, input=json.dumps(questions), text=True))
    known = answers["known"] = set(answers["known"])
    if "tpu.wait_dma" in known and "tpu.wait_dma wait_target" not in known:
        known.remove("tpu.wait_dma")  # It is the first op of that name, and not today's.
        known.add(tpu_features.FIRST_WAIT)
    return name, answers


def group_by_span(known):
    """Lists the features under the spans of releases that know them, such as "0.6.0 0.12.1"."""
    names, spans = list(known), {}
    for feature in sorted(set().union(*known.values())):
        knows = {name: feature in known[name] for name in names}
        for is_known, group in itertools.groupby(names, knows.get):
            if is_known:
                run = list(group)
                spans.setdefault((run[0], run[-1]), []).append(feature)
    in_order = sorted(spans, key=lambda span: [names.index(name) for name in span])
    return {" ".join(span): spans[span] for span in in_order}


def format_table(name, table):
    """Returns a member of the JSON with one line for each row, which keeps diffs small."""
    rows = ",\n".join(f"  {json.dumps(key)}: {json.dumps(row)}" for key, row in table.items())
    return f' "{name}": {{\n{rows}\n }}'


def write_table(backend, answers):
    releases = {name: [own["version"], own["stablehlo"]] for name, own in answers.items()}
    known = group_by_span({name: own["known"] for name, own in answers.items()})
    text = f"{{\n{format_table('releases', releases)},\n{format_table('known', known)}\n}}\n"
    (HERE.parent / "serde" / backend / "releases.json").write_text(text)


def main(records, *pythons):
    questions = make_questions(json.loads(Path(records).read_text()))
    write_table("tpu", dict(ask_release(python, questions) for python in pythons))


if __name__ == "__main__":
    main(*sys.argv[1:])
