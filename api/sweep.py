"""Ranking the configurations of a kernel by the floor under their time."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from mosaic_opt.api.explanation import explain
from mosaic_opt.api.from_jax import jax_kernels, require_hooked_jax
from mosaic_opt.api.simulation import simulate
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.sections import Verdict
from mosaic_opt.reports.formatting import format_bytes, format_seconds, printable_line

Config = TypeVar("Config")


@dataclass(frozen=True, kw_only=True)
class Candidate(Generic[Config]):
    """One configuration that may fit. Its figures are sums over all the kernels that it calls."""

    config: Config
    floor_seconds: float
    bound: str
    """That of its kernel with the highest floor."""
    verdict: str
    matrix_flops: int
    bytes: int
    ops: int


@dataclass(frozen=True)
class Sweep(Generic[Config]):
    """What `sweep` returns. It prints as a table."""

    ranked: Sequence[Candidate[Config]]
    """From the lowest floor up. Of those with the same floor, the one with fewer ops is first."""
    dropped: Sequence[tuple[Config, str]]
    """Each with its reason."""

    def __str__(self) -> str:
        rows = [["configuration", "floor", "bound", "matrix FLOPs", "bytes", "ops", "memory"]]
        for own in self.ranked:
            counts = f"{own.matrix_flops:,}", format_bytes(own.bytes), f"{own.ops:,}"
            rows.append(
                [
                    str(own.config),
                    format_seconds(own.floor_seconds),
                    own.bound,
                    *counts,
                    own.verdict,
                ]
            )
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
            for row in rows
        ]
        lines += (f"{config} is dropped: {reason}" for config, reason in self.dropped)
        return "\n".join(map(printable_line, lines))


def sweep(
    make_call: Callable[[Config], Callable[..., Any]],
    candidates: Iterable[Config],
    /,
    *arguments: Any,
    target: str,
) -> Sweep[Config]:
    """Drops the configurations that cannot fit on a chip, and ranks the rest by their floor.

    `make_call(config)` gives a JAX function, which is simulated once on `arguments`. A
    configuration is also dropped if Pallas refuses it, or if its simulation finds a fault. A floor
    is no prediction: see docs/profile.md.
    """
    jax = require_hooked_jax("sweep")
    ranked, dropped = [], []
    for config in candidates:
        with simulate(target, profile=True) as simulated:
            try:
                function = jax.jit(make_call(config))
                verdict = _judge(function, arguments, target)
                if verdict != Verdict.CANNOT_FIT:
                    jax.block_until_ready(function(*arguments))
            except (MosaicError, ValueError, NotImplementedError) as error:
                dropped.append((config, str(error).strip().partition("\n")[0]))
                continue
        if profiles := simulated.profiles:
            candidate = Candidate(
                config=config,
                floor_seconds=sum(own["floor_seconds"] for own in profiles),
                bound=max(profiles, key=lambda own: own["floor_seconds"])["bound"],
                verdict=verdict,
                matrix_flops=sum(own["flops"]["matrix"] for own in profiles),
                bytes=sum(own["bytes"] for own in profiles),
                ops=sum(sum(own["ops"].values()) for own in profiles),
            )
            ranked.append(candidate)
        else:
            is_full = verdict == Verdict.CANNOT_FIT
            dropped.append(
                (config, f"it cannot fit on {target}" if is_full else "it runs no kernel")
            )
    return Sweep(sorted(ranked, key=lambda own: (own.floor_seconds, own.ops)), dropped)


def _judge(function: Callable[..., Any], arguments: Sequence[Any], target: str) -> str:
    """Returns the worst verdict on memory of a function's kernels."""
    reports = [
        explain(kernel, target)["targets"][0] for kernel in jax_kernels(function, *arguments)
    ]
    verdicts = {report["memory"]["verdict"] for report in reports}
    return next((own.value for own in reversed(Verdict) if own in verdicts), Verdict.FITS.value)
