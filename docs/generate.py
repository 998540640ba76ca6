"""Writes the op and pass references. Usage: generate.py BUILD FOLDER, or `make docs`."""

import inspect
import json
import re
import sys
import textwrap
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from mosaic_opt.core.registry import PASSES
from mosaic_opt.passes.tpu.apply.driver import lowered_op_names
from mosaic_opt.passes.tpu.legalize.driver import RULES as LEGALIZATIONS
from mosaic_opt.sim.gpu import ops as gpu_ops
from mosaic_opt.sim.gpu.ptx import INSTRUCTIONS
from mosaic_opt.sim.tpu.ops import RULES
from mosaic_opt.sim.triton import ops as triton_ops

Record = dict[str, Any]
DIALECTS = Path(__file__).parents[1] / "dialects"
LOWERED = {*lowered_op_names(), *LEGALIZATIONS}
NOTICE = "<!-- Written by `make docs`. Edit the {}, not this file. -->\n"


class Records:
    """What `llvm-tblgen --dump-json` made of the dialect."""

    def __init__(self, build: str, folder: str, dialect: str) -> None:
        self.definitions = DIALECTS / folder
        path = Path(build, f"{self.definitions.name}-records.json")
        self.all: dict[str, Any] = json.loads(path.read_text())
        self.dialect = dialect

    def in_file(self, name: str, base: str) -> list[Record]:
        """Returns the records of a class that one file defines, in that file's order."""
        found = re.findall(r"^def (\w+)", (self.definitions / name).read_text(), re.MULTILINE)
        return [self.all[key] for key in found if base in self.all[key]["!superclasses"]]

    def fields(self, dag: Record) -> Iterator[tuple[str, Record]]:
        """Yields the name and the constraint of each of an op's arguments or results."""
        for reference, name in dag["args"]:
            record = self.all[reference["def"]]
            if "OpVariable" in record["!superclasses"]:
                record = self.all[record["constraint"]["def"]]
            yield name, record

    def effects(self, op: Record) -> str:
        traits = {trait["def"] for trait in op["traits"]}
        decorators = [
            decorator["def"]
            for reference, _ in op["arguments"]["args"]
            for decorator in self.all[reference["def"]].get("decorators", ())
        ]
        if traits & {"Pure", "NoMemoryEffect"}:
            return "none"
        if "RecursiveMemoryEffects" in traits:
            return "those of its body"
        verbs = {"MemRead": "reads memory", "MemWrite": "writes memory", "MemFree": "frees memory"}
        return ", ".join(verbs[name] for name in decorators) or "never removed, merged or moved"


def field(name: str, record: Record) -> str:
    classes = record["!superclasses"]
    if record.get("defaultValue"):
        return f"`{name}` = {record['defaultValue']}"
    optional = record.get("isOptional") or "Optional" in classes
    return f"`{name}`{'?' if optional else '...' if 'Variadic' in classes else ''}"


def description(record: Record) -> str:
    return textwrap.dedent(record["description"]).strip() + "\n"


def op_entry(records: Records, op: Record) -> Iterator[str]:
    yield f"### `{records.dialect}.{op['opName']}`\n"
    yield f"**{op['summary']}.** {description(op)}"
    arguments = list(records.fields(op["arguments"]))
    groups = {
        "Operands": [each for each in arguments if "Attr" not in each[1]["!superclasses"]],
        "Attributes": [each for each in arguments if "Attr" in each[1]["!superclasses"]],
        "Results": list(records.fields(op["results"])),
    }
    for title, fields in groups.items():
        if fields:
            yield f"- {title}: {', '.join(field(*each) for each in fields)}"
    yield f"- Effects: {records.effects(op)}"
    name = f"{records.dialect}.{op['opName']}"
    if records.dialect != "mosaic_gpu":
        is_end = any(trait["def"] == "Terminator" for trait in op["traits"])
        is_simulated = name in RULES or name in triton_ops.RULES
        is_simulated |= is_end and records.dialect != "tpu"
        yield f"- Simulated: {'yes' if is_simulated else 'no'}"
    if records.dialect == "tpu":
        yield f"- Lowered from logical vectors: {'yes' if name in LOWERED else 'no'}"
    yield ""


def dialect_reference(records: Records, *introduction: str) -> Iterator[str]:
    yield f"# The `{records.dialect}` dialect\n"
    yield NOTICE.format(f"definitions in {records.definitions.relative_to(DIALECTS.parent)}")
    yield "`?` marks an optional operand or attribute, `...` a list, and `=` a default."
    yield from introduction
    yield "\n## Types and attributes\n"
    for sign, name, base in ("!", "Types.td", "TypeDef"), ("#", "Attributes.td", "AttrDef"):
        for record in records.in_file(name, base):
            yield f"### `{sign}{records.dialect}.{record['mnemonic']}`\n"
            yield description(record)
            if "enum" in record:
                yield f"Cases: {list_cases(records, records.all[record['enum']['def']])}.\n"
    for name in re.findall(r"/(\w+\.td)", (records.definitions / "Ops.td").read_text()):
        title = (records.definitions / name).read_text().splitlines()[0].removeprefix("// ")
        yield f"## {title}\n"
        for op in records.in_file(name, "Op"):
            yield from op_entry(records, op)


def list_cases(records: Records, enum: Record) -> str:
    return ", ".join(f"`{records.all[case['def']]['str']}`" for case in enum["enumerants"])


def list_upstream_ops(title: str, known: Iterable[str]) -> Iterator[str]:
    yield f"## Upstream ops that are {title}\n"
    for dialect, names in groupby(sorted(known), lambda name: name.partition(".")[0]):
        if dialect != "tpu":
            listed = ", ".join(f"`{name.partition('.')[2]}`" for name in names)
            yield textwrap.fill(f"- **{dialect}**: {listed}", 100, subsequent_indent="  ")
    yield ""


def tpu_reference(build: str) -> Iterator[str]:
    yield from dialect_reference(
        Records(build, "tpu", "tpu"),
        "[kernels.md](kernels.md) has the calling convention and the syntaxes.",
        "An op that has no vectors needs no lowering, and passes through.",
    )
    yield from list_upstream_ops("simulated", RULES)
    yield from list_upstream_ops("lowered from logical vectors", LOWERED)


def gpu_reference(build: str) -> Iterator[str]:
    records = Records(build, "gpu", "mosaic_gpu")
    yield from dialect_reference(
        records,
        "These ops appear only in JAX's dumps, which [we lower](gpu-compile.md#lowering-a-dump).",
        "The end of this page lists what is simulated.",
    )
    yield "## Enums\n\nEach is stored as an `i32`, which counts its cases from 0.\n"
    for enum in records.in_file("Attributes.td", "MGPU_Enum"):
        yield f"- `{enum['className']}`: {list_cases(records, enum)}"
    yield ""
    yield from list_upstream_ops("simulated", gpu_ops.RULES)
    yield "## Instructions of PTX that are simulated\n"
    opcodes = sorted(".".join(words) for words in INSTRUCTIONS.rules)
    yield textwrap.fill(", ".join(f"`{opcode}`" for opcode in opcodes), 100)


def triton_reference(build: str, dialect: str) -> Iterator[str]:
    yield from dialect_reference(
        Records(build, f"triton/{dialect}", dialect),
        "[triton.md](triton.md) says how Triton's kernels are read, run and explained.",
    )
    if dialect == "tt":
        others = (name for name in triton_ops.RULES if not name.startswith("tt"))
        yield from list_upstream_ops("simulated", others)


def pass_reference() -> Iterator[str]:
    yield "# Passes\n"
    yield NOTICE.format("classes of the passes")
    yield "`mosaic-opt --list-passes` also shows MLIR's general passes: `canonicalize`, `cse`,"
    yield "`inline`, `sccp`, `symbol-dce`, `loop-invariant-code-motion`, and more.\n"
    for name, entry in PASSES.items():
        yield f"## `--{name}`\n"
        yield f"{inspect.getdoc(entry.cls)}\n\nRuns on `{entry.anchor}`.\n"
        if entry.options:
            yield "| Option | Type | Default | Meaning |\n|---|---|---|---|"
            for option in entry.options:
                kind = option.kind.replace("|", ", ")
                yield f"| `{option.flag}` | {kind} | {option.default_text} | {option.help} |"
            yield ""


if __name__ == "__main__":
    build, folder = sys.argv[1:]
    pages = {
        "ops.md": tpu_reference(build),
        "gpu-ops.md": gpu_reference(build),
        **{f"{name}-ops.md": triton_reference(build, name) for name in ("tt", "ttg", "ttng")},
        "passes.md": pass_reference(),
    }
    for page, lines in pages.items():
        Path(folder, page).write_text("\n".join(lines).rstrip() + "\n")
