"""Keeps what one version of a kernel stores, to find where another first differs from it."""

from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mosaic_opt.sim.elements import Array
from mosaic_opt.sim.errors import Moment
from mosaic_opt.sim.interpreter import Compute, Frame, Op
from mosaic_opt.sim.observers.observer import Observer, stored_operands
from mosaic_opt.sim.values import Value

_MAX_BYTES = 1 << 29


class Store(NamedTuple):
    """One run of a store."""

    moment: Moment
    numbers: Array
    counts: Array
    """Which of them are defined, and are not masked off."""


class _Stores(Observer):
    def wrap(self, op: Op, compute: Compute) -> Compute:
        """Triton's buffers are the compiler's, so two versions need not have the same."""
        positions, mask = stored_operands(op), getattr(op.view, "mask", None)
        if not positions or op.name == "ttg.local_store":
            return compute
        operands = list(op.source.operands)
        element = op.type(operands[positions[0]]).element
        flags = operands.index(mask) if mask is not None else None

        def store(frame: Frame, *values: Any) -> Any:
            if isinstance(value := values[positions[0]], Value):
                value = value.peek()
                counts = (value.full_shadow() == 0) & frame.agent.lanes_in_use()
                if flags is not None and values[flags].shape == value.shape:
                    counts = counts & (values[flags].bits != 0)
                moment = frame.agent.moment()._replace(site=op.site)
                self.see(Store(moment, element.number(np.asarray(value.bits)), counts))
            return compute(frame, *values)

        return store

    def see(self, store: Store) -> None:
        raise NotImplementedError


class StoreLog(_Stores):
    """The stores of each agent at each step, in their order, as far as there is room."""

    def __init__(self) -> None:
        self.stores: dict[tuple[str, tuple[int, ...]], deque[Store]] = defaultdict(deque)
        self._bytes = 0

    def see(self, store: Store) -> None:
        self._bytes += store.numbers.nbytes + store.counts.nbytes + 1024
        if self._bytes <= _MAX_BYTES:
            self.stores[store.moment.core, store.moment.step].append(store)


class Divergence(_Stores):
    """Pairs a run's stores with a log's in their order, for as long as their types agree."""

    def __init__(self, log: StoreLog, differ: Callable[[Array, Array], Array]) -> None:
        self._log, self._differ = log, differ
        self._is_paired = True
        self.found: tuple[Store, Store, Array] | None = None
        """The log's store, this run's, and which of their elements differ."""

    def see(self, store: Store) -> None:
        if self.found or not self._is_paired:
            return
        waiting = self._log.stores[store.moment.core, store.moment.step]
        theirs = waiting.popleft() if waiting else None
        if (
            theirs is None
            or theirs.numbers.shape != store.numbers.shape
            or theirs.numbers.dtype != store.numbers.dtype
        ):
            self._is_paired = False
            return
        flags = self._differ(store.numbers, theirs.numbers) & store.counts & theirs.counts
        if flags.any():
            self.found = theirs, store, flags
