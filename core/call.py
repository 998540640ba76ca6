"""What a kernel's call says of it. A kernel means little without that.

The call's operands are named `in0`, `in1`, ... and its results `out0`, `out1`, ...
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mosaic_opt.core.diagnostics import MosaicError

Aliases = Mapping[str, str] | Iterable[str] | str
"""Pairs of an input and an output, as `{"in1": "out0"}` or `["in1=out0"]`."""
Names = Iterable[str] | str
"""Any number of names, or just one."""

_NUMBER = r"(?:0|[1-9]\d{0,8})"


class CallArray(NamedTuple):
    """One whole operand or result of a call."""

    shape: tuple[int | None, ...]
    """None stands for a symbolic size."""
    is_unsigned: bool = False


@dataclass(frozen=True, kw_only=True)
class Call:
    """All that is known of how a kernel is called. For a bare module, that is only the defaults."""

    arrays: Mapping[str, CallArray] | None = None
    """Every operand and result, by name, if the program around the kernel was read."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """For each output that is the same buffer as an input, that input."""
    undefined: frozenset[str] = frozenset()
    """The inputs that the program never fills, as those from `lax.empty`. A user may fill them."""
    forced_undefined: frozenset[str] = frozenset()
    """The operands that the user has declared undefined. Arrays for them give only a shape."""
    memory_spaces: Mapping[str, str] = field(default_factory=dict)
    """For each operand that the caller places in a memory of its choice, that memory."""
    memory_limit: int | None = None
    """The bytes of fast memory that the kernel may use, if the call sets a limit."""
    checks_bounds: bool = True
    checks_semaphores: bool = True
    has_entry_barrier: bool | None = None
    """Whether the devices meet before the kernel starts, if the call says."""
    caveats: tuple[str, ...] = ()
    """Why this may not be the whole truth. Commands that rely on the call show these."""

    def names(self, prefix: str) -> list[str]:
        """Returns the names of the known arrays that start with `in`, or with `out`."""
        return [name for name in self.arrays or () if name.startswith(prefix)]

    @property
    def mentioned_names(self) -> set[str]:
        """The operands that are aliased or undefined."""
        return {*self.aliases, *self.aliases.values(), *self.undefined, *self.forced_undefined}

    def with_flags(self, alias: Aliases, undefined: Names) -> "Call":
        """Adds what `--alias` and `--undefined` say. Raises `MosaicError` if they are malformed.

        >>> Call().with_flags(["in1=out0"], undefined=()).aliases
        {'out0': 'in1'}
        """
        aliases = dict(self.aliases)
        for input, output in _read_pairs(alias):
            for other_output, other_input in aliases.items():
                if (other_input == input) != (other_output == output):
                    message = f"{input}={output} conflicts with {other_input}={other_output}"
                    raise MosaicError.at("--alias", f"{message}; an array has at most one alias")
            aliases[output] = input
        names = {undefined} if isinstance(undefined, str) else set(undefined)
        for name in names:
            if not re.fullmatch(rf"(in|out){_NUMBER}", name):
                raise MosaicError.at("--undefined", f"give an operand such as in2, not '{name}'")
        # An aliased pair is one buffer, which starts as its input does.
        forced = self.forced_undefined | {aliases.get(name, name) for name in names}
        return replace(self, aliases=aliases, forced_undefined=forced)


def name_arrays(inputs: Iterable[CallArray], outputs: Iterable[CallArray]) -> dict[str, CallArray]:
    """Returns the `arrays` of a call with these operands and results."""
    named = {f"in{number}": array for number, array in enumerate(inputs)}
    return named | {f"out{number}": array for number, array in enumerate(outputs)}


def _read_pairs(alias: Aliases) -> list[tuple[str, str]]:
    """Returns each input with its output. A pair may be written either way round."""
    if isinstance(alias, Mapping):
        alias = [f"{one}={other}" for one, other in alias.items()]
    pairs = []
    for text in [alias] if isinstance(alias, str) else alias:
        ordered = "=".join(sorted(text.split("=")))
        if not (found := re.fullmatch(rf"(in{_NUMBER})=(out{_NUMBER})", ordered)):
            raise MosaicError.at("--alias", f"give a pair such as in1=out0, not '{text}'")
        pairs.append((found[1], found[2]))
    return pairs
