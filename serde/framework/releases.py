"""The releases of JAX, and what each can read of one backend's kernels."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mosaic_opt.core.version import version_numbers
from mosaic_opt.mlir import ir
from mosaic_opt.serde.framework import features

_RELEASE_NAME = re.compile(r"\d{1,4}\.\d{1,4}\.\d{1,4}([.a-z][\w.+]*)?")


@dataclass(frozen=True)
class Release:
    """A release of JAX, as a reader of one backend's kernels."""

    name: str
    version: int
    """The newest wire version that it reads."""
    stablehlo: str
    """The newest version of StableHLO that it reads."""
    known: frozenset[str]
    """The features that it knows; see `features.py`."""

    def knows(self, feature: str) -> bool:
        return feature in self.known


class ReleaseTable:
    """The releases that read one backend's kernels. The file is read on first use, and has this:

        {"releases": {"0.4.26": [1, "0.19.4"], ...},
         "known": {"0.4.26 0.8.0": ["vector.splat"], ...}}

    Each release has its wire version and its StableHLO, the oldest first. Each list of features
    stands under the first and the last release that know them.

    `needs` yields the features that a serialized module needs, each after an op that needs it.
    """

    def __init__(
        self, path: Path, needs: Callable[[ir.Operation], Iterable[tuple[ir.Operation, str]]]
    ) -> None:
        self._path = path
        self._needs = needs

    @cached_property
    def all(self) -> list[Release]:
        """The releases, the oldest first."""
        table = json.loads(self._path.read_text())

        def known_to(name: str) -> Iterator[str]:
            for span, listed in table["known"].items():
                first, last = map(version_numbers, span.split())
                if first <= version_numbers(name) <= last:
                    yield from listed

        return [
            Release(name, version, stablehlo, frozenset(known_to(name)))
            for name, (version, stablehlo) in table["releases"].items()
        ]

    @cached_property
    def known_to_any(self) -> frozenset[str]:
        """The features that at least one release knows."""
        return frozenset().union(*(release.known for release in self.all))

    def named(self, name: str) -> Release:
        """Returns the release of that name, or raises `ValueError`.

        A release of JAX that had no jaxlib of its own reads what the one before it does.
        """
        first, last = self.all[0], self.all[-1]
        if not _RELEASE_NAME.fullmatch(name):
            raise ValueError(f"'{name}' is no JAX release; give one as in {last.name}")
        wanted = version_numbers(name)
        if wanted < version_numbers(first.name):
            raise ValueError(f"JAX {name} reads no serialized kernels; the oldest is {first.name}")
        if wanted > version_numbers(last.name):
            raise ValueError(
                f"JAX {name} is newer than any that we know; try {last.name}, or update mosaic-opt"
            )
        return [release for release in self.all if version_numbers(release.name) <= wanted][-1]

    def since(self, release: Release) -> list[Release]:
        """Returns a release and all the later ones."""
        return self.all[self.all.index(release) :]

    def stopping_at(self, version: int) -> list[Release]:
        """Returns the releases whose newest wire version is this, or else the next that any has."""
        readers = [release for release in self.all if release.version >= version]
        return [release for release in readers if release.version == readers[0].version]

    def readers(self, module: ir.Operation, version: int, files: Iterable[bytes]) -> list[Release]:
        """Returns the releases that read a valid serialized module as it is.

        `files` holds the bytecode that it is stored in, since a reader must know those forms too.
        """
        needed = {feature for _, feature in self._needs(module)}
        for data in files:
            needed |= features.of_bytecode(data)
        return [
            release
            for release in self.all
            if release.version >= version and needed <= release.known
        ]
