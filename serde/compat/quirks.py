"""What a backend tells this package about its own files."""

from collections.abc import Callable
from typing import NamedTuple

from mosaic_opt.serde.compat.container import Container, Entry
from mosaic_opt.serde.compat.tokens import Rules


def _repair_nothing(container: Container, attributes: list[Entry]) -> bool:
    return False


class Quirks(NamedTuple):
    """What has to happen to one backend's text and bytecode before MLIR parses them.

    A bare module shows its backend only once it is parsed, so it meets the quirks of them all.
    Each must leave the others' files alone.
    """

    dialect: str
    """The dialect that we define ourselves, and whose properties other builds store differently."""
    envelope_dialect: str
    """The dialect of its serialized ops, which have no properties."""
    text_rules: Rules
    """The rules that rewrite its ops as other releases print them."""
    respell_text: Callable[[str], str] = str
    """Rewrites what no one op's rule can, such as an attribute. Lines keep their places."""
    repair_bytecode: Callable[[Container, list[Entry]], bool] = _repair_nothing
    """Edits a file and the list of its attributes in place, and says whether it changed them."""
