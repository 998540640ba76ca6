"""The distributed examples, their mutants, and the laws of the race detector."""

import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import ROOT

import mosaic_opt
from mosaic_opt.core.ir import nested_ops
from mosaic_opt.core.pipelines import copy_kernel
from mosaic_opt.sim.concurrency.agent import Agent
from mosaic_opt.sim.concurrency.races import ATOMIC, Access, History
from mosaic_opt.sim.errors import Fault, Moment
from mosaic_opt.sim.tpu.semaphores import Semaphore, Signal

DEVICES = {"all_gather": 4, "reduce_scatter": 4, "gather_then_add": 2, "sparse_gather": None}
WAITS = ("tpu.sem_wait", "tpu.wait_dma", "tpu.wait_indirect_dma", "tpu.barrier")


def example(name):
    kernel = mosaic_opt.load(ROOT / "examples" / "distributed" / f"{name}.mlir")
    operands = mosaic_opt.random_operands(kernel, devices=DEVICES[name])
    if name == "sparse_gather":
        operands["in1"] = np.random.default_rng(0).integers(128, size=256)
    return kernel, operands, {"devices": DEVICES[name], "target": "v6e"}


def expected(name, x, indices=None):
    if name == "sparse_gather":
        return x[indices]
    if name == "reduce_scatter":
        return x.sum(axis=0)
    return np.stack([x if name == "all_gather" else len(x) * x.sum(axis=0)] * len(x))


def without(kernel, chosen):
    mutant = copy_kernel(kernel)
    ops = [op for op in nested_ops(mutant.module) if op.name in (*WAITS, "tpu.sem_signal")]
    for op in chosen(ops):
        op.erase()
    return mutant


@pytest.mark.parametrize("name", DEVICES)
@pytest.mark.parametrize("pipeline", ["cse", "tpu-compile{target=v6e}"])
def test_an_example_is_right_under_any_schedule(name, pipeline):
    kernel, operands, options = example(name)
    want = expected(name, operands["in0"], operands.get("in1"))
    kernel = mosaic_opt.run_pipeline(kernel, pipeline)
    for seed in range(4):
        got = mosaic_opt.run(kernel, operands, seed=seed, **options)["out0"]
        assert_allclose(got, want, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("name", ["all_gather", "reduce_scatter"])
@pytest.mark.parametrize("version", [4, 20])
def test_versions_behave_alike(name, version):
    kernel, operands, options = example(name)
    got = mosaic_opt.run(mosaic_opt.serialize(kernel, version), operands, **options)["out0"]
    assert_allclose(got, expected(name, operands["in0"]), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("name", DEVICES)
def test_every_deleted_wait_or_signal_is_reported(name):
    kernel, operands, options = example(name)
    count = sum(op.name in (*WAITS, "tpu.sem_signal") for op in nested_ops(kernel.module))
    assert count >= 5
    for number, seed in itertools.product(range(count), range(3)):
        mutant = without(kernel, lambda ops, number=number: [ops[number]])
        with pytest.raises(
            mosaic_opt.MosaicError, match=f"(?s)(race|deadlock|missing).*--seed {seed}"
        ):
            mosaic_opt.run(mutant, operands, seed=seed, **options)


@pytest.mark.parametrize("seed", range(8))
def test_a_barrier_dropped_before_the_sum_is_found_on_two_devices(seed):
    kernel, operands, options = example("gather_then_add")
    mutant = without(kernel, lambda ops: [op for op in ops if op.name.startswith("tpu.sem_")][2:])
    with pytest.raises(
        mosaic_opt.MosaicError, match=r"(?s)'vector.load' reads .* data race.* outstanding"
    ):
        mosaic_opt.run(mutant, operands, seed=seed, **options)


def test_with_no_checks_that_fault_shows_under_some_schedules_only():
    kernel, operands, options = example("gather_then_add")
    mutant = without(kernel, lambda ops: [op for op in ops if op.name.startswith("tpu.sem_")][2:])
    options |= {"check_races": False, "track_poison": False}
    results = (mosaic_opt.run(mutant, operands, seed=seed, **options) for seed in range(60))
    want = expected("gather_then_add", operands["in0"])
    assert {np.allclose(each["out0"], want, atol=1e-5) for each in results} == {False, True}


def test_the_trace_has_an_arrow_from_each_signal_to_its_wait(tmp_path):
    kernel, operands, options = example("all_gather")
    mosaic_opt.run(kernel, operands, trace=tmp_path / "trace.json", **options)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]

    def around(point):
        (found,) = (
            each
            for each in events
            if each["ph"] == "X"
            and each["tid"] == point["tid"]
            and 0 < point["ts"] - each["ts"] < each["dur"]
        )
        return found

    starts, ends = ({e["id"]: e for e in events if e["ph"] == phase} for phase in "sf")
    assert len(starts) == len(ends) == 4 * (2 + 1 + 2 * 3)  # The barrier, the own chunk, the ring.
    for number, start in starts.items():
        assert start["ts"] < ends[number]["ts"]
        assert around(ends[number])["args"]["semaphore"] in around(start)["args"]["signals"]
    assert len({each["id2"]["local"] for each in events if each["ph"] == "b"}) == 4 * (1 + 3)


CLOCKS = st.lists(st.integers(0, 3), min_size=3, max_size=3).map(np.array)


@given(st.lists(st.tuples(st.integers(1, 3), CLOCKS), min_size=1, max_size=6), st.data())
def test_a_wait_learns_what_every_large_enough_set_of_signals_tells(signals, data):
    semaphore, waiter, taken = Semaphore("s"), Agent(agent_count=3), 0
    waiter.clock[:] = 0
    for amount, theirs in signals:
        semaphore.add(Signal(Moment(None), amount, theirs))
    sets = [each for n in range(len(signals)) for each in itertools.combinations(signals, n + 1)]
    while semaphore.promised:
        amount = data.draw(st.integers(1, semaphore.promised))
        semaphore.teach(waiter, amount)
        semaphore.take(amount, Moment(None))
        taken += amount
        told = [
            np.max([c for _, c in each], axis=0)
            for each in sets
            if sum(n for n, _ in each) >= taken
        ]
        assert waiter.clock.tolist() == np.min(told, axis=0).tolist()


CORES = st.integers(0, 2)
ACTIONS = st.tuples(
    CORES, CORES, st.sampled_from("rrraawsss"), st.sets(st.integers(0, 5), min_size=1, max_size=2)
)


@given(st.lists(ACTIONS, max_size=30))
def test_a_history_finds_a_race_just_when_comparing_all_pairs_does(actions):
    history, clocks, made = History("b", ()), np.eye(3, dtype=int), []
    for core, other, kind, places in actions:
        if kind == "s":
            clocks[other] = np.maximum(clocks[other], clocks[core])
            clocks[core, core] += 1
            continue
        access = Access(
            Moment(None), kind != "r", [(core, clocks[core, core])], ATOMIC if kind == "a" else None
        )
        is_race = any(
            places & theirs and access.conflicts_with(a) and not a.is_over(clocks[core])
            for a, theirs in made
        )
        try:
            history.add(np.array([*places]), 6, access, clocks[core])
        except Fault:
            assert is_race
            return
        assert not is_race
        made.append((access, places))
