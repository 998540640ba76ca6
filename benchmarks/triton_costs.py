"""Measures the table `NANOSECONDS` of `layout/triton/costs.py`.

    python benchmarks/triton_costs.py write FOLDER
    python benchmarks/peers/triton_times.py FOLDER > FOLDER/times.tsv     # on a GPU
    python benchmarks/triton_costs.py fit FOLDER                          # needs scipy

Each microbenchmark is a loop around one kind of op, on a random tile in a random layout. Its events
are counted as the passes count them, and the table is the least-squares fit of the relative errors.
"""

import json
import random
import statistics
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

import mosaic_opt
from mosaic_opt.core.ir import functions
from mosaic_opt.dialects.triton.origins import Origins
from mosaic_opt.layout.triton.costs import NANOSECONDS
from mosaic_opt.layout.triton.distributed import Encoding, Mma, Slice, Threads
from mosaic_opt.passes.triton.axis_facts import AxisAnalysis
from mosaic_opt.passes.triton.relayout.candidates import candidates
from mosaic_opt.passes.triton.relayout.graph import LayoutGraph
from mosaic_opt.passes.triton.relayout.pricing import Prices

PROCESSORS, TRIPS = 132, 16
SHAPES = [(2, 2048), (8, 512), (16, 128), (16, 512), (32, 32), (64, 64), (128, 32), (128, 64)]
_KERNEL = """
!t = tensor<{rows}x{columns}x{type}, {encoding}>
!i = tensor<{rows}x{columns}xi32, {encoding}>
!p = tensor<{rows}x{columns}x!tt.ptr<{type}>, {encoding}>
!i0 = tensor<{columns}xi32, #ttg.slice<{{dim = 0, parent = {encoding}}}>>
!i1 = tensor<{rows}xi32, #ttg.slice<{{dim = 1, parent = {encoding}}}>>
!row = tensor<1x{columns}xi32, {encoding}>
!column = tensor<{rows}x1xi32, {encoding}>
module attributes {{"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.num-ctas" = 1 : i32,
                    "ttg.threads-per-warp" = 32 : i32}} {{
tt.func public @micro(%x: !tt.ptr<{type}> {{tt.divisibility = 16 : i32}},
                      %y: !tt.ptr<{type}> {{tt.divisibility = 16 : i32}}, %trips: i32) {{
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %apart = arith.constant {apart} : i32
  %blocks = arith.constant {blocks} : i32
  %size = arith.constant {size} : i32
  %stride = arith.constant dense<{columns}> : !i
  %j = tt.make_range {{start = 0 : i32, end = {columns} : i32}} : !i0
  %i = tt.make_range {{start = 0 : i32, end = {rows} : i32}} : !i1
  %j2 = tt.expand_dims %j {{axis = 0 : i32}} : !i0 -> !row
  %i2 = tt.expand_dims %i {{axis = 1 : i32}} : !i1 -> !column
  %js = tt.broadcast %j2 : !row -> !i
  %is = tt.broadcast %i2 : !column -> !i
  %starts = arith.muli %is, %stride : !i
  %offsets = arith.addi %starts, %js : !i
  %program = tt.get_program_id x : i32
  {own_pointers}
  %first = tt.load %own_x : !p
  %last = scf.for %trip = %c0 to %trips step %c1 iter_args(%old = %first) -> !t : i32 {{
    %skipped = arith.muli %trip, %apart : i32
    %later = arith.addi %program, %skipped : i32
    %block = arith.remui %later, %blocks : i32
    {other_pointers}
    {body}
    scf.yield %new : !t
  }}
  tt.store %own_y, %last : !p
  tt.return
}} }}
"""


def _pointers(name: str, block: str) -> str:
    lines = [f"%{name} = arith.muli {block}, %size : i32"]
    for array in "xy":
        own = f"%{name}_{array}"
        lines += [
            f"{own}_base = tt.addptr %{array}, %{name} : !tt.ptr<TYPE>, i32",
            f"{own}_bases = tt.splat {own}_base : !tt.ptr<TYPE> -> !p",
            f"{own} = tt.addptr {own}_bases, %offsets : !p, !i",
        ]
    return "\n".join(lines)


class Tile:
    """A random tensor type. Its methods write the body of a loop, from `%old` to `%new`."""

    def __init__(self, rng: random.Random, types: list[str], *, may_be_mma: bool) -> None:
        self.rng, self.shape, self.type = rng, rng.choice(SHAPES), rng.choice(types)
        self.add = "arith.addi" if self.type[0] == "i" else "arith.addf"
        self.encoding = self.random_encoding(may_be_mma)

    def random_encoding(self, may_be_mma: bool, order: tuple[int, int] = (1, 0)) -> Encoding:
        """Layouts with fewer than 4 lanes along a row are left out, as they never win."""
        if may_be_mma and self.shape[0] >= 64 and self.rng.random() < 0.3:
            return Mma(2, 0, (4, 1), (16, 8))
        own = candidates(self.shape, order, Threads(32, 4))
        return self.rng.choice(
            [x for x in own if x.lanes[order[0]] >= min(4, self.shape[order[0]])] or [self.encoding]
        )

    def tensor(self, shape: tuple[int, ...], encoding: Encoding) -> str:
        return f"tensor<{'x'.join(map(str, shape))}x{self.type}, {encoding}>"

    def load(self) -> str:
        return f"%loaded = tt.load %other_x : !p\n%new = {self.add} %old, %loaded : !t"

    def reload(self) -> str:
        """Each row adds one vector, as of weights, which is in the L1 cache.

        Two vectors take turns, in a way that ptxas cannot see through.
        """
        along, columns = Slice(0, self.encoding), self.shape[1]
        line, kept = self.tensor((columns,), along), self.tensor((1, columns), self.encoding)
        pointers = f"tensor<{columns}x!tt.ptr<TYPE>, {along}>"
        return f"""%two = arith.constant 2 : i32
            %few = arith.minsi %trips, %two : i32
            %turn = arith.remui %trip, %few : i32
            %start = arith.muli %turn, %size : i32
            %base = tt.addptr %x, %start : !tt.ptr<TYPE>, i32
            %bases = tt.splat %base : !tt.ptr<TYPE> -> {pointers}
            %pointers = tt.addptr %bases, %j : {pointers}, !i0
            %line = tt.load %pointers : {pointers}
            %kept = tt.expand_dims %line {{axis = 0 : i32}} : {line} -> {kept}
            %spread = tt.broadcast %kept : {kept} -> !t
            %new = {self.add} %old, %spread : !t"""

    def store(self) -> str:
        return f"tt.store %other_y, %old : !p\n%new = {self.add} %old, %first : !t"

    def compute(self) -> str:
        half = f"tensor<{self.shape[0]}x{self.shape[1]}xf16, {self.encoding}>"
        wide = f"tensor<{self.shape[0]}x{self.shape[1]}xf64, {self.encoding}>"
        steps = self.rng.choice(
            [
                ["arith.addf IN, %first : !t", "arith.maxnumf IN, %old : !t"],
                ["arith.mulf IN, %first : !t", "arith.mulf IN, %old : !t"],
                [f"arith.truncf IN : !t to {half}", f"arith.extf IN : {half} to !t"],
                ["arith.fptosi IN : !t to !i", "arith.sitofp IN : !i to !t"],
                ["math.exp IN : !t"],
                ["arith.divf %first, IN : !t"],
                ["tt.precise_divf %first, IN : !t"],
                ["math.erf IN : !t"],
                [
                    f"arith.extf IN : !t to {wide}",
                    *[f"arith.mulf IN, IN : {wide}"] * 8,
                    f"arith.truncf IN : {wide} to !t",
                ],
            ]
        )
        steps = [*steps, "arith.addf IN, %first : !t"] * self.rng.choice([1, 2])
        names = ["%old", *(f"%step{number}" for number in range(len(steps) - 1)), "%new"]
        return "\n".join(
            f"{names[number + 1]} = {step.replace('IN', names[number])}"
            for number, step in enumerate(steps)
        )

    def _combine(self, op: str, attributes: str, result: str) -> str:
        step = self.rng.choice(["arith.addf", "arith.maxnumf"])
        return f"""%combined = "tt.{op}"(%old) <{{{attributes}}}> ({{
            ^bb0(%a: f32, %b: f32):
              %c = {step} %a, %b : f32
              tt.{op}.return %c : f32
            }}) : (!t) -> {result}"""

    def reduce(self) -> str:
        axis = self.rng.choice([0, 1, 1])
        line = self.tensor((self.shape[1 - axis],), Slice(axis, self.encoding))
        kept = self.tensor((*self.shape[:axis], 1, *self.shape[axis + 1 :]), self.encoding)
        return f"""{self._combine("reduce", f"axis = {axis} : i32", line)}
            %kept = tt.expand_dims %combined {{axis = {axis} : i32}} : {line} -> {kept}
            %spread = tt.broadcast %kept : {kept} -> !t
            %new = arith.subf %old, %spread : !t"""

    def scan(self) -> str:
        attributes = f"axis = {self.rng.choice([0, 1])} : i32, reverse = false"
        return (
            f"{self._combine('scan', attributes, '!t')}\n%new = arith.addf %combined, %first : !t"
        )

    def convert(self) -> str:
        order = self.rng.choice([(1, 0), (1, 0), (0, 1)])
        other = self.tensor(self.shape, self.random_encoding(True, order))
        return f"""%there = ttg.convert_layout %old : !t -> {other}
            %twice = {self.add} %there, %there : {other}
            %back = ttg.convert_layout %twice : {other} -> !t
            %new = {self.add} %back, %first : !t"""


FAMILIES: dict[str, tuple[Callable[[Tile], str], int, list[str]]] = {
    "load": (Tile.load, 90, ["i8", "f16", "f16", "f32"]),
    "store": (Tile.store, 90, ["i8", "f16", "f16", "f32"]),
    "compute": (Tile.compute, 45, ["f32"]),
    "reduce": (Tile.reduce, 100, ["f32"]),
    "scan": (Tile.scan, 25, ["f32"]),
    "convert": (Tile.convert, 80, ["f16", "f32"]),
    "reload": (Tile.reload, 80, ["f16", "f32", "f32"]),
    "stream": (Tile.load, 90, ["i8", "f16", "f16", "f32"]),
}
"""How each is written, how many there are, and their types. A stream loads each tile once, from
HBM. The others work in the caches."""


def count_programs(family: str) -> int:
    return PROCESSORS * (16 if family == "stream" else 4)


def write(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rng = random.Random(0)
    for family, (write_body, count, types) in FAMILIES.items():
        programs, is_cold = count_programs(family), family == "stream"
        blocks = programs * TRIPS if is_cold else programs
        for number in range(count):
            tile = Tile(rng, types, may_be_mma=family != "scan")
            rows, columns = tile.shape
            text = _KERNEL.format(
                rows=rows,
                columns=columns,
                size=rows * columns,
                apart=programs if is_cold else 1,
                blocks=blocks,
                type=tile.type,
                encoding=tile.encoding,
                own_pointers=_pointers("own", "%program"),
                other_pointers=_pointers("other", "%block"),
                body=write_body(tile),
            )
            kernel = mosaic_opt.parse(text.replace("TYPE", tile.type))
            (folder / f"{family}{number}.a.ttgir").write_text(str(kernel))
            arrays = [{"shape": [length, rows, columns]} for length in (blocks, programs)]
            spec = {"grid": [programs], "args": [*arrays, TRIPS], "cold": is_cold}
            (folder / f"{family}{number}.json").write_text(json.dumps(spec))


def count_events(file: Path) -> dict[str, int]:
    module = mosaic_opt.load(file).module
    with module.context:
        (function,) = functions(module).values()
        events = Prices(
            LayoutGraph(function), AxisAnalysis(module), Origins(module)
        ).present_events()
    return {name: events[name] for name in NANOSECONDS}


def fit(folder: Path) -> None:
    """The launch, a family's latency and the time of HBM are fitted too, and then left out."""
    from scipy.optimize import nnls

    rows = [line.split("\t") for line in (folder / "times.tsv").read_text().splitlines()]
    families = [name.partition(".")[0].rstrip("0123456789") for name, *_ in rows]
    counts, times = [], np.zeros(len(rows))
    for number, ((file, cold, warm, _), family) in enumerate(zip(rows, families, strict=True)):
        events, is_cold = count_events(folder / file), family == "stream"
        from_hbm = events["load_data"] if is_cold else 0
        counts.append([*events.values(), from_hbm, *(family == own for own in FAMILIES)])
        times[number] = 1e3 * float(cold if is_cold else warm) * PROCESSORS / count_programs(family)
    relative = np.array(counts) / times[:, np.newaxis]
    weights, _ = nnls(relative, np.ones(len(rows)))
    for name, weight in zip(NANOSECONDS, weights, strict=False):
        print(f'    "{name}": {weight:.3g},')
    errors = np.abs(relative @ weights - 1)
    for family in FAMILIES:
        own = [error for error, other in zip(errors, families, strict=True) if other == family]
        print(f"{family}: median error {statistics.median(own):.0%}, largest {max(own):.0%}")


if __name__ == "__main__":
    {"write": write, "fit": fit}[sys.argv[1]](Path(sys.argv[2]))
