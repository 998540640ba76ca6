"""A pytest plugin that runs a seeded sample of one file's tests, and records how each ends.

`suites.py` loads it. A test that passes a limit on time or memory ends the process, since XLA's
threads cannot be interrupted. The next process goes on after the tests that have been recorded.
"""

import json
import os
import random
import resource
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import pytest

RESTART = 75
"""The exit status that asks for another process."""
_MAX_MEGABYTES = 7000
_LONGEST_REASON = 2000
_HYPOTHESIS_EXAMPLES = 3


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--sample-size", type=int, help="How many tests to run.")
    parser.addoption("--sample-seconds", type=float, help="The limit for each test.")
    parser.addoption("--sample-results", type=Path, help="The file to add lines of JSON to.")
    parser.addoption("--interpret", action="store_true", help="Use Pallas's interpret mode.")


def _record(config: pytest.Config, test: str, outcome: str, seconds: float, why: str = "") -> None:
    line = {"test": test, "outcome": outcome, "seconds": seconds, "why": why[-_LONGEST_REASON:]}
    with config.option.sample_results.open("a") as file:
        print(json.dumps(line), file=file)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    lines = config.option.sample_results.read_text().splitlines()
    recorded = {json.loads(line)["test"] for line in lines}
    names = sorted(item.nodeid for item in items)
    sample = set(random.Random(0).sample(names, min(len(names), config.option.sample_size)))
    items[:] = [item for item in items if item.nodeid in sample - recorded]
    for item in items:
        _limit_examples(item)


def _limit_examples(item: pytest.Item) -> None:
    """A property test counts as one test, so it gets the time of a few."""
    function = getattr(item, "function", None)
    settings = getattr(function, "_hypothesis_internal_use_settings", None)
    if settings is not None:
        fewer = type(settings)(settings, max_examples=_HYPOTHESIS_EXAMPLES, derandomize=True)
        function._hypothesis_internal_use_settings = fewer  # type: ignore[union-attr]


def _seconds() -> float:
    """Counts the CPU's time, which other jobs do not change, and a little of the clock's.

    The latter ends a test that hangs.
    """
    return time.process_time() + time.perf_counter() / 10


def _megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Iterator[None]:
    start, ended = _seconds(), threading.Event()

    def watch() -> None:
        while not ended.wait(0.2):
            seconds = _seconds() - start
            if seconds > item.config.option.sample_seconds or _megabytes() > _MAX_MEGABYTES:
                _record(item.config, item.nodeid, "too large", seconds, f"{_megabytes():.0f} MB")
                os._exit(RESTART)

    _record(item.config, item.nodeid, "crashed", 0)  # It stands unless a later line replaces it.
    threading.Thread(target=watch, daemon=True).start()
    try:
        return (yield)
    finally:
        ended.set()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Iterator[None]:
    if not item.config.option.interpret:
        return (yield)
    from jax.experimental.pallas import tpu as pltpu

    with pltpu.force_tpu_interpret_mode():
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Iterator[pytest.TestReport]:
    report = yield
    if report.when == "call" or not report.passed:
        _record(item.config, item.nodeid, report.outcome, report.duration, report.longreprtext)
    return report
