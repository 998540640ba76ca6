"""Sets of rules, which tell an `Interpreter` what each op computes."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

Rule = Callable[[Any], Callable[..., Any]]
"""Takes an `Op` and returns its `Compute`. `sim/interpreter.py` describes both."""

RuleT = TypeVar("RuleT", bound=Rule)


class RuleSet(Mapping[str, Rule]):
    """The rule for each of some ops, by the op's name.

    A set starts with a copy of the rules of its parts. An op has one rule: a second one is an
    error, unless it is declared to override the first.

    >>> upstream, chip = RuleSet(), RuleSet()
    >>> @upstream.add("arith.addi", "arith.cmpf")
    ... def as_in_mlir(op): ...
    >>> @chip.override("arith.cmpf")
    ... def as_on_the_chip(op): ...
    >>> both = RuleSet(upstream, chip)
    >>> both.names, both["arith.cmpf"].__name__
    (['arith.addi', 'arith.cmpf'], 'as_on_the_chip')
    >>> RuleSet(upstream, both)
    Traceback (most recent call last):
    ValueError: 'arith.addi' already has a rule; use `override` to replace it
    """

    def __init__(self, *parts: "RuleSet") -> None:
        self._rules: dict[str, Rule] = {}
        self._overrides: set[str] = set()
        """The ops whose rules replace those of an earlier part, when this set is a part."""
        for part in parts:
            for name, rule in part.items():
                if name not in part._overrides:
                    self._insert(name, rule)
                elif name in self._rules:
                    self._rules[name] = rule
                else:
                    raise ValueError(f"'{name}' has no rule to override in an earlier part")

    def add(self, *names: str) -> Callable[[RuleT], RuleT]:
        """Returns a decorator that makes a function the rule for these ops."""

        def register(rule: RuleT) -> RuleT:
            for name in names:
                self._insert(name, rule)
            return rule

        return register

    def override(self, *names: str) -> Callable[[RuleT], RuleT]:
        """Like `add`, for a rule that replaces another set's when the two sets are combined."""

        def register(rule: RuleT) -> RuleT:
            self.add(*names)(rule)
            self._overrides.update(names)
            return rule

        return register

    @property
    def names(self) -> list[str]:
        """The names of the ops that have a rule, sorted."""
        return sorted(self._rules)

    def _insert(self, name: str, rule: Rule) -> None:
        if name in self._rules:
            raise ValueError(f"'{name}' already has a rule; use `override` to replace it")
        self._rules[name] = rule

    def __getitem__(self, name: str) -> Rule:
        return self._rules[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._rules)

    def __len__(self) -> int:
        return len(self._rules)
