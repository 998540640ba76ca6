"""Turns what a user holds into bytes that MLIR 22 parses safely."""

import io
import re
from array import array
from collections.abc import Sequence
from itertools import accumulate

from mosaic_opt.core import trial
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.serde.compat import bytecode, container, text
from mosaic_opt.serde.compat.quirks import Quirks
from mosaic_opt.serde.compat.tokens import COMMENT, STRING, TextError

MAX_NESTING = 1000
"""MLIR's parser, verifier and printer recurse, and overflow the stack at a few times this."""

_TOO_DEEP = f"the input nests more than {MAX_NESTING} levels deep, which is the limit"
_COPY_AGAIN = "copy or export it again, in binary mode"
_FALSE_BRACKETS = re.compile(f"{STRING}|{COMMENT}|->|[<>]=")
"""Text in which a bracket opens or closes nothing."""
_DEPTH_CHANGES = bytes(1 if byte in b"([{<" else 255 for byte in range(256))
"""A table for `bytes.translate` that turns a bracket into 1 or -1, as a signed byte."""
_NOT_A_BRACKET = bytes(set(range(256)) - set(b"([{<>}])"))
_FIRST_LINE = re.compile(rf"(?:\s+|{COMMENT})*+([^\n]*)")
_LOOKS_LIKE_MLIR = re.compile(r'[%"]|\{-#|[#!][\w.$]+\s*=|module\b|\w+\.\w')
_MODULE_LINE = re.compile(r'^[ \t]*(?:module\b|"builtin\.module"|func\.func\b)', re.MULTILINE)


def prepare(data: bytes, name: str, quirks: Sequence[Quirks]) -> bytes:
    """Returns text or bytecode as MLIR 22 reads it, and refuses what must not reach the parser.

    Bytecode has passed `check_by_trial`. Text has not, as `mosaic-opt` guards its own parser.
    """
    if data.startswith(container.MAGIC):
        return _prepare_bytecode(data, name, quirks)
    return _prepare_text(data, name, quirks)


def check_by_trial(data: bytes, name: str, cause: str) -> None:
    """Refuses input on which MLIR's reader crashes, hangs or runs out of memory.

    `cause` is the message for that. Input is also refused if the trial cannot be made.
    """
    verdict = trial.try_parsing(data, MAX_NESTING)
    if verdict is trial.Verdict.SURVIVED:
        return
    messages = {
        trial.Verdict.TOO_DEEP: _TOO_DEEP,
        trial.Verdict.CRASHED: cause,
        trial.Verdict.TIMED_OUT: (
            "MLIR's reader did not finish within the time limit; if the machine is busy, try again"
        ),
        trial.Verdict.NOT_TRIED: (
            f"cannot check that the input is safe to parse, as {trial.PROGRAM} does not run; "
            "check the limits on processes and memory, or install mosaic-opt again"
        ),
    }
    raise MosaicError.at(name, messages[verdict])


def corrupt(name: str, error: container.CorruptError) -> MosaicError:
    """Returns the error that users see for damaged bytecode."""
    return MosaicError.at(name, f"the bytecode is truncated or corrupt: {error}; {_COPY_AGAIN}")


def _prepare_bytecode(data: bytes, name: str, quirks: Sequence[Quirks]) -> bytes:
    try:
        data = bytecode.to_mlir_22(data, quirks)
    except container.CorruptError as error:
        raise corrupt(name, error) from None
    except bytecode.UnreadableError as error:
        raise MosaicError.at(name, str(error)) from None
    cause = f"the bytecode is corrupt: MLIR's reader cannot finish it; {_COPY_AGAIN}"
    check_by_trial(data, name, cause)
    return data


def _prepare_text(data: bytes, name: str, quirks: Sequence[Quirks]) -> bytes:
    try:
        source = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        message = "this is neither MLIR bytecode nor UTF-8 text; if it is text, save it as UTF-8"
        raise MosaicError.at(f"{name}:{line}", message) from None
    try:
        _check_nesting(source)
        _check_heading(source)
        return text.to_mlir_22(source, quirks).encode()
    except TextError as error:
        line = source.count("\n", 0, error.offset) + 1
        column = error.offset - source.rfind("\n", 0, error.offset)
        raise MosaicError.at(f"{name}:{line}:{column}", str(error)) from None


def _check_nesting(source: str) -> None:
    """Refuses text whose brackets nest too deeply. Only such text pays for finding the place."""
    brackets = _FALSE_BRACKETS.sub("", source).encode().translate(_DEPTH_CHANGES, _NOT_A_BRACKET)
    if max(accumulate(array("b", brackets)), default=0) <= MAX_NESTING:
        return
    depth = 0
    for match in re.finditer(rf"{_FALSE_BRACKETS.pattern}|([(\[{{<])|([)\]}}>])", source):
        if match[1]:
            depth += 1
        elif match[2]:
            depth -= 1
        if depth > MAX_NESTING:
            raise TextError(match.start(), _TOO_DEEP)


def _check_heading(source: str) -> None:
    """Refuses prose above IR, which MLIR would report as an unknown op.

    A printed module is found under any heading before it gets here. Other IR has no clear start.
    """
    first = _FIRST_LINE.match(source)
    if not first or not first[1] or _LOOKS_LIKE_MLIR.match(first[1]):
        return
    if module := _MODULE_LINE.search(source, first.end()):
        line = source.count("\n", 0, module.start()) + 1
        raise TextError(
            first.start(1),
            f"the text above the module on line {line} is not MLIR; delete it, or start its "
            "lines with //",
        )
