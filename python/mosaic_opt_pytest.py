"""The pytest plugin. It stands outside the package, so that pytest can load it without MLIR."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from mosaic_opt.api.simulation import Simulated

_MOST_LINES = 20
"""The summary shows no more kernels than this, and no more warnings, unless pytest has -v."""


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("mosaic", "simulating Pallas kernels with mosaic-opt").addoption
    add("--mosaic-target", metavar="CHIP", help="Run JAX as if it had this chip, such as sm_90a.")
    add("--mosaic-devices", metavar="N", type=int, help="The number of devices.")
    add("--mosaic-lower", action="store_true", help="Lower each kernel before simulating it.")
    add("--mosaic-seed", metavar="N", type=int, help="For the schedule and for random ops.")
    add("--mosaic-allow", metavar="KIND[@FILE:LINE]", action="append", help="Only warn of these.")
    add("--mosaic-chip-numerics", action="store_true", help="Round matmuls as the chip does.")
    add("--mosaic-strict-ordering", action="store_true", help="Ask for all fences that PTX wants.")
    add("--mosaic-save", metavar="DIR", help="Keep each failing call there, for mosaic-run.")


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Iterator[None]:
    """Starts before any conftest.py does, as one may start JAX or ask for its devices."""
    _start(early_config, early_config.known_args_namespace)
    yield


def pytest_configure(config: pytest.Config) -> None:
    """A conftest.py that names this plugin loads it too late for the hook above."""
    if not config.pluginmanager.has_plugin(_Summary.NAME):
        _start(config, config.option)


def _start(config: pytest.Config, flags: Any) -> None:
    options = {
        name.removeprefix("mosaic_"): value
        for name, value in vars(flags).items()
        if name.startswith("mosaic_") and value is not None and value is not False
    }
    if not options:
        return
    if "target" not in options:
        raise pytest.UsageError("the --mosaic options need --mosaic-target")
    import mosaic_opt

    undo = ExitStack()
    config.add_cleanup(undo.close)
    try:  # Many suites turn warnings into errors, so ours go to the summary alone.
        simulated = undo.enter_context(mosaic_opt.simulate(**options, warn=lambda warning: None))
    except mosaic_opt.MosaicError as error:
        raise pytest.UsageError(str(error)) from None
    config.pluginmanager.register(_Summary(options["target"], simulated), _Summary.NAME)


class _Summary:
    """Reports the kernels that were run and the warnings, those of pytest-xdist's workers too."""

    NAME = "mosaic-summary"

    def __init__(self, target: str, simulated: "Simulated") -> None:
        self._target = target
        self._simulated = simulated
        self._calls: Counter[str] = Counter()
        self._warnings: Counter[str] = Counter()

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._calls.update(self._simulated.calls)
        self._warnings.update(map(str, self._simulated.warnings))
        if hasattr(session.config, "workeroutput"):
            session.config.workeroutput["mosaic"] = [dict(self._calls), dict(self._warnings)]

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        calls, warnings = getattr(node, "workeroutput", {}).get("mosaic", ({}, {}))
        self._calls.update(calls)
        self._warnings.update(warnings)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        from mosaic_opt.core.text import printable

        limit = None if terminalreporter.verbosity > 0 else _MOST_LINES
        terminalreporter.section(f"Mosaic kernels, simulated for {self._target}")
        for name, count in self._calls.most_common(limit):
            terminalreporter.line(f"{count:8}  {printable(name)}")
        for text, _ in self._warnings.most_common(limit):
            terminalreporter.line(text, yellow=True)
        terminalreporter.line(
            f"kernels: {len(self._calls)}, calls: {self._calls.total()}, "
            f"warnings: {len(self._warnings)}"
        )
