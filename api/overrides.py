"""Turning a folder of Triton's dumps into one that its override mechanism loads.

Both have a folder for each kernel, named by the hash of its source. The cache has another key, and
is the only place that tells how many configurations of an autotuner share one such hash.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from mosaic_opt.api.extraction import write_inside_folder
from mosaic_opt.api.kernels import load
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.files import display_name, read_input
from mosaic_opt.core.pipelines import run_pipeline

_HOW_TO_DUMP = "TRITON_KERNEL_DUMP=1 TRITON_DUMP_DIR=dumps TRITON_CACHE_DIR=dumps/cache"


def _is_cached(path: Path) -> bool:
    return path.with_suffix(".json").exists()


def _source_of(path: Path) -> bytes:
    """Returns the TTIR beside a file of TTGIR, which no number of warps or stages changes."""
    source = path.with_suffix(".ttir")
    return read_input(str(source)) if source.exists() else b""


def write_overrides(
    dumps: str, folder: str, pipeline: str, warn: Callable[[str], None]
) -> Iterator[str]:
    """Yields a line for each kernel. Nothing is written unless the pipeline takes them all.

    Only TTGIR is written, since a dump's PTX beside it would override that in turn.
    """
    name, paths = display_name(dumps), sorted(Path(dumps).rglob("*.ttgir"))
    dumped = [path for path in paths if not _is_cached(path)]
    if not dumped:
        problem = (
            "this is Triton's cache, whose keys no override has" if paths else "it has no dumps"
        )
        raise MosaicError.at(name, f"{problem}; run your program once with {_HOW_TO_DUMP}")
    if Path(folder).resolve().is_relative_to(Path(dumps).resolve()):
        raise MosaicError.at(display_name(folder), "the overrides must lie outside the dumps")
    configurations: dict[bytes, set[bytes]] = defaultdict(set)
    for path in filter(_is_cached, paths):
        configurations[_source_of(path)].add(read_input(str(path)))
    if not configurations:
        problem = "an override would replace all of an autotuner's warps and stages by its last"
        warn(f"{name}: warning: with no cache in it, {problem}; dump with {_HOW_TO_DUMP}")

    outcomes: dict[Path, tuple[str, str | None]] = {}
    for path in dumped:
        target = Path(folder, path.parent.resolve().name, path.name)
        if (count := len(configurations[_source_of(path)])) > 1:
            outcomes[target] = f"left alone, as {count} configurations share its override", None
            continue
        new = run_pipeline(old := load(path), pipeline)
        if str(new) == str(old):
            outcomes[target] = "left alone, as nothing was gained", None
        else:
            outcomes[target] = (
                f"written to {target}",
                str(new.module.get_asm(enable_debug_info=True)),
            )
    for target, (outcome, text) in outcomes.items():
        if text is not None:
            write_inside_folder(target, text.encode())
        elif target.exists():
            warn(f"{target}: warning: this older override will still be loaded; remove it")
        yield f"{target.stem}: {outcome}"
