"""Turns custom calls into calls of Python functions, which XLA makes as it runs the program.

A kernel that talks to other devices has to be simulated for all of them at once. But each device
runs the program by itself, and one that waited in Python for the others could hold up the thread
that they need. So XLA's own collective does the waiting:

    ticket  = deposit(operands)          each device leaves its operands with us
    tickets = all_gather(ticket)         now all of them have
    results = collect(tickets, device)   the first to come runs the kernel, and each takes its part

The tickets also say which deposits belong together, in a loop or a function that is called twice.
"""

import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from mosaic_opt.programs import hlo

Function = Callable[..., Sequence[np.ndarray]]
"""Takes the operands of a custom call, and returns its results."""

_CALLBACK = "xla_ffi_python_cpu_callback"
_TYPED_FFI = 4
_MAX_CALLS_AFTER_AN_ERROR = 1000
"""After an error every call gives zeros, on which a loop might never end."""


class Callbacks:
    """The Python functions of one program.

    An error in one must not stop its device, since the others would wait for that at their next
    collective. So the error is kept until the program has ended; see `running`.
    """

    def __init__(self, first_index: int = 0) -> None:
        """`first_index` is how many callbacks the program has already."""
        self.functions: list[Function] = []
        """XLA knows each by its position here, plus `first_index`."""
        self._first_index = first_index
        self._error: BaseException | None = None
        self._calls_after_error = 0
        self._lock = threading.Lock()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Surrounds one run of the program, to its very end, and raises the run's first error."""
        with self._lock:
            self._error, self._calls_after_error = None, 0
            try:
                yield
            except Exception:
                if self._error is None:
                    raise
            if self._error is not None:
                raise self._error

    def replace(self, call: ir.Operation, function: Function) -> None:
        """Has each device run a function in place of a custom call."""
        has_effects = (
            "has_side_effect" in call.attributes and call.attributes["has_side_effect"].value
        )
        with ir.InsertionPoint(call), call.location:
            results = self._write_call(function, call.operands, call.results.types, has_effects)
        hlo.replace_op(call, results)

    def replace_on_all(self, call: ir.Operation, function: Function, devices: int) -> None:
        """Has a function run once for all the devices. Its arrays have a leading axis for them."""
        meeting = _Meeting(function)
        with ir.InsertionPoint(call), call.location:
            i32 = ir.IntegerType.get_signless(32)
            one, several = (ir.RankedTensorType.get([size], i32) for size in (1, devices))
            (ticket,) = self._write_call(meeting.deposit, call.operands, [one], has_effects=True)
            gather = stablehlo.AllGatherOp(
                [several],
                [ticket],
                all_gather_dim=0,
                replica_groups=ir.DenseIntElementsAttr.get(np.arange(devices).reshape(1, -1)),
                channel_handle=stablehlo.ChannelHandle.get(1, 0),
                use_global_device_ids=ir.BoolAttr.get(True),
            )
            operands = [gather.result, stablehlo.partition_id()]
            results = self._write_call(meeting.collect, operands, call.results.types, True)
        hlo.replace_op(call, results)

    def _write_call(
        self,
        function: Function,
        operands: Sequence[ir.Value],
        types: Sequence[ir.Type],
        has_effects: bool,
    ) -> list[ir.Value]:
        number = self._first_index + len(self.functions)
        index = ir.IntegerAttr.get(ir.IntegerType.get_unsigned(64), number)
        op = stablehlo.CustomCallOp(
            list(types),
            list(operands),
            call_target_name=_CALLBACK,
            has_side_effect=has_effects,
            backend_config=ir.DictAttr.get({"index": index}),
            api_version=ir.IntegerAttr.get(ir.IntegerType.get_signless(32), _TYPED_FFI),
            operand_layouts=_row_major([operand.type for operand in operands]),
            result_layouts=_row_major(types),
        )
        self.functions.append(self._keeping_errors(function, list(map(hlo.spec_of, op.results))))
        return list(op.results)

    def _keeping_errors(self, function: Function, specs: Sequence[hlo.Spec]) -> Function:
        def callback(*operands: np.ndarray) -> tuple[np.ndarray, ...]:
            if self._error is None:
                try:
                    return tuple(
                        np.asarray(result, spec.dtype, order="C").reshape(spec.shape)
                        for result, spec in zip(function(*operands), specs, strict=True)
                    )
                except BaseException as error:  # Ctrl-C and a test's timeout arrive here too.
                    self._error = self._error or error
            self._calls_after_error += 1
            if self._calls_after_error > _MAX_CALLS_AFTER_AN_ERROR:
                raise self._error
            return tuple(np.zeros(*spec) for spec in specs)

        return callback


def _row_major(types: Sequence[ir.Type]) -> Any:
    """Returns the layouts in which numpy has arrays of these types."""
    ranks = (ir.RankedTensorType(type).rank for type in types)
    orders = (np.arange(rank - 1, -1, -1) for rank in ranks)
    index = ir.IndexType.get()
    return ir.ArrayAttr.get([ir.DenseIntElementsAttr.get(order, type=index) for order in orders])


class _Meeting:
    """Where the devices leave the operands of one custom call, and fetch its results."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self._tickets = itertools.count()
        self._operands: dict[int, list[np.ndarray]] = {}
        self._results: dict[int, list[np.ndarray]] = {}
        self._error: BaseException | None = None
        self._lock = threading.Lock()

    def deposit(self, *operands: np.ndarray) -> list[np.ndarray]:
        with self._lock:
            ticket = next(self._tickets)
            self._operands[ticket] = [np.array(operand) for operand in operands]  # XLA reuses them.
        return [np.array([ticket])]

    def collect(self, tickets: np.ndarray, device: np.ndarray) -> list[np.ndarray]:
        own = int(tickets[device])
        with self._lock:
            if own in self._operands:
                self._run(tickets.tolist())
            if own not in self._results and self._error is not None:
                raise self._error
            return self._results.pop(own)

    def _run(self, tickets: list[int]) -> None:
        by_device = [self._operands.pop(ticket) for ticket in tickets]
        try:
            results = self._function(*map(np.stack, zip(*by_device, strict=True)))
        except BaseException as error:
            self._error = error
        else:
            for device, ticket in enumerate(tickets):
                self._results[ticket] = [result[device] for result in results]
