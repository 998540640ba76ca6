"""The trial parse: it protects the caller in any state, and refuses an input that it cannot try."""

import os
import signal

import pytest
from support import SOFTMAX, run_python

import mosaic_opt
from mosaic_opt.core import trial

CRASHES_THE_PARSER = "f\"#m = affine_map<() -> ({'- ' * 10**6}1)>\""
"""A Python expression for text on which MLIR's parser overflows its stack."""


@pytest.fixture(autouse=True)
def _stop_the_program():
    trial.stop()
    yield
    trial.stop()


def stand_in(monkeypatch, tmp_path, script):
    program = tmp_path / "trial"
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setattr(trial, "PROGRAM", str(program))


def test_a_crash_is_seen_when_children_are_not_waited_for():
    code = f"""
import signal, mosaic_opt
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
try:
    mosaic_opt.parse({CRASHES_THE_PARSER})
except mosaic_opt.MosaicError as error:
    print("cannot finish" in str(error), mosaic_opt.load({str(SOFTMAX)!r}).name)
"""
    assert run_python(code) == "True softmax"


def test_loading_ends_beside_a_thread_that_is_in_a_matmul():
    code = f"""
import threading, numpy as np, mosaic_opt
done = threading.Event()
def multiply():
    x = np.ones((600, 600))
    while not done.is_set():
        x @ x
thread = threading.Thread(target=multiply)
thread.start()
print(len([mosaic_opt.load({str(SOFTMAX)!r}) for _ in range(30)]))
done.set()
thread.join()
"""
    assert run_python(code) == "30"


def test_a_forked_process_has_trials_of_its_own():
    code = f"""
import os, mosaic_opt
def load_many():
    return all(mosaic_opt.load({str(SOFTMAX)!r}).name == "softmax" for _ in range(10))
load_many()
if (child := os.fork()) == 0:
    os._exit(0 if load_many() else 1)
print(load_many(), os.waitpid(child, 0)[1])
"""
    assert run_python(code) == "True 0"


def test_input_is_refused_if_the_program_is_missing(monkeypatch):
    monkeypatch.setattr(trial, "PROGRAM", "/nowhere/mosaic-trial")
    with pytest.raises(mosaic_opt.MosaicError, match="cannot check that the input is safe"):
        mosaic_opt.load(SOFTMAX)


def test_input_is_refused_if_the_program_gives_no_verdict(monkeypatch, tmp_path):
    stand_in(monkeypatch, tmp_path, "exit 0")
    with pytest.raises(mosaic_opt.MosaicError, match="cannot check that the input is safe"):
        mosaic_opt.load(SOFTMAX)


def test_a_program_that_blocks_runs_into_the_limit_by_the_clock(monkeypatch, tmp_path):
    stand_in(monkeypatch, tmp_path, "sleep 600")
    monkeypatch.setattr(trial, "WALL_SECONDS_PER_CPU_SECOND", 0)
    monkeypatch.setattr(trial, "GRACE_SECONDS", 0.1)
    with pytest.raises(mosaic_opt.MosaicError, match="did not finish within the time limit"):
        mosaic_opt.load(SOFTMAX)


def test_a_program_that_was_killed_while_idle_is_started_again():
    mosaic_opt.load(SOFTMAX)
    os.kill(trial._program._pid, signal.SIGKILL)
    assert mosaic_opt.load(SOFTMAX).name == "softmax"


@pytest.mark.parametrize(
    ("depth", "verdict"), [(10, trial.Verdict.SURVIVED), (30, trial.Verdict.TOO_DEEP)]
)
def test_regions_may_nest_up_to_a_limit(depth, verdict):
    assert trial.try_parsing(b"module {" * depth + b"}" * depth, max_nesting=20) is verdict
