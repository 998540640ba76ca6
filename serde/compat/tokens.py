"""Just enough of MLIR's lexer to edit one op's text in place.

A bracketed group is one token, so an op's parts are found without knowing its grammar:

>>> [token.text for token in tokens("tpu.iota {dimension = 1 : i32} : vector<8xi32>", 0)]
['tpu.iota', '{dimension = 1 : i32}', ':', 'vector', '<8xi32>']
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

STRING = r'"(?:[^"\\\n]++|\\.)*+"'
COMMENT = r"//[^\n]*"
_TOKEN = re.compile(rf"(?:\s+|{COMMENT})*+({STRING}|->|[-%#@^!]?[\w$.]+(?:#\d+)?|.)", re.ASCII)
_ESCAPE = re.compile(rb"\\(?:(?P<hex>[0-9A-Fa-f]{2})|(?P<letter>.))")
_ESCAPED_LETTERS = {b"n": b"\n", b"t": b"\t"}
_OPENERS = frozenset("([{<")
_CLOSERS = frozenset(")]}>")
_MAX_HEAD_TOKENS = 32
"""No op that has a rule is longer before its types. This bounds the work on malformed text."""


class Token(NamedTuple):
    """A word, a string, a sign, or a whole bracketed group."""

    text: str
    start: int
    end: int


class Edit(NamedTuple):
    """New text for the characters from `start` up to `end`."""

    start: int
    end: int
    text: str


class TextError(Exception):
    """An error at an offset into a text, which the caller turns into a line and a column."""

    def __init__(self, offset: int, message: str) -> None:
        super().__init__(message)
        self.offset = offset


def tokens(source: str, start: int) -> Iterator[Token]:
    """Yields the tokens from `start` until the enclosing bracket closes."""
    depth = token_start = 0
    while match := _TOKEN.match(source, start):
        start = match.end()
        if not depth:
            token_start = match.start(1)
        if match[1] in _OPENERS:
            depth += 1
        elif match[1] in _CLOSERS:
            depth -= 1
        if depth < 0:
            return
        if not depth:
            yield Token(source[token_start:start], token_start, start)


def items(source: str, opening: int) -> list[list[Token]]:
    """Returns the comma-separated items of the group whose bracket is at `opening`."""
    found: list[list[Token]] = [[]]
    for token in tokens(source, opening + 1):
        if token.text == ",":
            found.append([])
        else:
            found[-1].append(token)
    return [item for item in found if item]


def apply_edits(source: str, edits: list[Edit]) -> str:
    """Returns the edited text. An edit that overlaps an earlier one is left out.

    Every line stays where it was, so that MLIR's errors point at the user's lines.
    """
    pieces, at = [], 0
    for start, end, text in sorted(edits, key=lambda edit: edit.start):
        if start >= at:
            pieces += [source[at:start], text, "\n" * source.count("\n", start, end)]
            at = end
    return "".join([*pieces, source[at:]])


def unescape(contents: bytes) -> bytes:
    r"""Returns the bytes of a string. MLIR writes a quote in one as `\22`, and HLO as `\"`."""

    def replace(escape: re.Match[bytes]) -> bytes:
        if escape["hex"]:
            return bytes.fromhex(escape["hex"].decode())
        return _ESCAPED_LETTERS.get(escape["letter"], escape["letter"])

    return _ESCAPE.sub(replace, contents)


def escape_for_mlir(data: bytes) -> bytes:
    """Returns what MLIR prints between the quotes of a string."""
    data = data.replace(b"\\", b"\\\\").replace(b'"', b"\\22")
    return re.sub(rb"[^ -~]", lambda unprintable: b"\\%02X" % ord(unprintable[0]), data)


class OpText:
    """An op from its name up to the colon before its types, and the edits made to it."""

    def __init__(self, source: str, name: Token) -> None:
        self.source = source
        self.name_token = name
        self.name = name.text.strip('"')
        self.is_generic = name.text.startswith('"')
        self.head: list[Token] = []
        """The tokens between the name and the colon."""
        self.colon: Token | None = None
        for token in tokens(source, name.end):
            if token.text == ":":
                self.colon = token
            if self.colon or len(self.head) > _MAX_HEAD_TOKENS:
                break
            self.head.append(token)
        self._edits: list[Edit] = []
        self._added: list[str] = []

    def replace(self, first: Token, last: Token, text: str = "") -> None:
        """Replaces the tokens from `first` to `last`, or with no text deletes them."""
        self._edits.append(Edit(first.start, last.end, text))

    def text_of(self, run: list[Token]) -> str:
        """Returns the text of consecutive tokens on one line, without comments."""
        text = self.source[run[0].start : run[-1].end]
        return re.sub(rf"({STRING})|{COMMENT}|\n", lambda match: match[1] or " ", text)

    def attribute(self, key: str) -> list[Token] | None:
        """Finds `key = value` or `key` among the properties or in the dictionary."""
        for group in self.head:
            if match := re.match(r"(<\s*)?\{", group.text):
                for item in items(self.source, group.start + match.end() - 1):
                    if item[0].text == key:
                        return item
        return None

    def take_property(self, key: str) -> list[Token] | None:
        """Removes `key` from a generic op's `<{...}>`, and returns its tokens."""
        for group in self.head:
            if match := re.match(r"<\s*\{", group.text):
                entries = items(self.source, group.start + match.end() - 1)
                kept = [self.text_of(item) for item in entries if item[0].text != key]
                if len(kept) < len(entries):
                    self.replace(group, group, f"<{{{', '.join(kept)}}}>" if kept else "")
                    return next(item for item in entries if item[0].text == key)
        return None

    def add_attribute(self, entry: str) -> None:
        """Adds `key = value` to the op's dictionary, which is made if the op has none."""
        self._added.append(entry)

    def edits(self) -> list[Edit]:
        """Returns all that the rules have asked for."""
        if not self._added or self.colon is None:
            return self._edits
        added, last = ", ".join(self._added), self.head[-1]
        if not last.text.startswith("{"):
            return [*self._edits, Edit(self.colon.start, self.colon.start, f"{{{added}}} ")]
        comma = ", " if items(self.source, last.start) else ""
        return [*self._edits, Edit(last.start + 1, last.start + 1, added + comma)]


Rule = Callable[[OpText], None]


class RuleEntry(NamedTuple):
    """A rule, and when it runs."""

    op_names: tuple[str, ...]
    triggers: tuple[str, ...]
    """The rule is skipped unless the file holds one of these strings, which is quick to check."""
    rule: Rule


class Rules:
    """A decorator that collects rules."""

    def __init__(self) -> None:
        self.rules: list[RuleEntry] = []

    def __call__(self, *names: str, if_any: tuple[str, ...] = ()) -> Callable[[Rule], Rule]:
        """Adds a rule for these ops, in files that hold one of `if_any`, or else of the names."""

        def register(rule: Rule) -> Rule:
            self.rules.append(RuleEntry(names, if_any or names, rule))
            return rule

        return register
