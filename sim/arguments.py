"""The arrays of one call: those that the user gave, and those that are made up for the rest."""

from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from mosaic_opt.core.findings import MosaicWarning
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.launch import RunOptions
from mosaic_opt.core.signature import Operand, Role, Signature, is_operand_name, stray_names
from mosaic_opt.sim import arrays
from mosaic_opt.sim.elements import Array, Element
from mosaic_opt.sim.errors import Fault, format_shape

OperandT = TypeVar("OperandT", bound=Operand)


def as_array(name: str, given: ArrayLike) -> Array:
    try:
        return np.asarray(given)
    except ValueError as error:
        raise Fault(f"{name} is no array of numbers: {error}") from None


class Arguments(ABC, Generic[OperandT]):
    """Matches a user's arrays to a kernel's operands. A backend says what their types are."""

    def __init__(
        self,
        kernel: Kernel,
        signature: Signature[OperandT],
        given: Mapping[str, ArrayLike],
        options: RunOptions,
    ) -> None:
        self._kernel = kernel
        self._call = kernel.call
        self._given = given
        self._options = options
        self.signature = signature
        passed = {operand.name for operand in self.signature.passed}
        named = {*filter(is_operand_name, given), *kernel.call.mentioned_names}
        if unknown := sorted(named - passed):
            message = f"the kernel has no operand {', '.join(unknown)}"
            raise self._mismatch(message, self.signature.passed)

    @abstractmethod
    def _element_of(self, operand: OperandT) -> Element: ...

    @abstractmethod
    def _describe(self, operand: OperandT) -> str:
        """Returns a line such as `in0: input, f32, 8x128`."""

    @abstractmethod
    def _whole_shape(self, operand: OperandT) -> tuple[int, ...]:
        """Returns the shape of the array to make up for an operand."""

    def _check_can_make_up(self, missing: Sequence[OperandT]) -> None:
        """Fails for the operands that only the caller can know."""

    def for_run(self) -> Mapping[str, ArrayLike]:
        """Returns an array for every operand. Only those whose contents do not count are made."""
        missing = [op for op in self.signature.passed if op.name not in self._given]
        if needed := [op.name for op in missing if self._needs_contents(op)]:
            remedy = "give them with --args, or have them made up with --random"
            message = f"the operands lack {', '.join(needed)}; {remedy}"
            raise self._mismatch(message, self.signature.passed)
        self._warn_of_guesses()
        return ChainMap(self._make_up(missing, seed=0), self._given)  # type: ignore[arg-type]

    def with_random(self, seed: int) -> dict[str, Array]:
        """Returns the given arrays, and made-up ones for the rest."""
        passed = self.signature.passed
        made = self._make_up([op for op in passed if op.name not in self._given], seed)
        return {
            op.name: made[op.name] if op.name in made else self._given[op.name] for op in passed
        }

    def starts_undefined(self, operand: OperandT, array: ArrayLike) -> bool:
        """Says whether an operand's array gives only its shape and type."""
        if operand.name in self._call.forced_undefined:
            return True
        return self._is_left_undefined(operand) and arrays.is_unfilled(array)

    def _is_left_undefined(self, operand: OperandT) -> bool:
        is_new_output = operand.role == Role.OUTPUT and self._call.arrays is not None
        return is_new_output or operand.name in self._call.undefined | self._call.forced_undefined

    def _needs_contents(self, operand: OperandT) -> bool:
        return not self._is_left_undefined(operand) and operand.name not in self._call.aliases

    # Making arrays up.

    def _make_up(self, missing: Sequence[OperandT], seed: int) -> dict[str, Array]:
        """Inputs are random. An output is a copy of its alias, or else zeros."""
        self._check_can_make_up(missing)
        made: dict[str, Array] = {}
        for operand in missing:
            if input := self._call.aliases.get(operand.name):
                made[operand.name] = np.array(made[input] if input in made else self._given[input])
                continue
            shape, element = self._whole_shape(operand), self._element_of(operand)
            stated = (self._call.arrays or {}).get(operand.name)
            dtype = arrays.result_dtype(element, None, unsigned=bool(stated and stated.is_unsigned))
            if self._is_left_undefined(operand):
                made[operand.name] = arrays.unfilled(shape, dtype)
            elif operand.role == Role.OUTPUT:
                made[operand.name] = np.zeros(shape, dtype)
            else:
                rng = np.random.default_rng([seed, self.signature.passed.index(operand)])
                made[operand.name] = arrays.random_array(shape, element, rng).astype(
                    dtype, copy=False
                )
        return made

    def _stated_shape(self, operand: OperandT) -> tuple[int, ...] | None:
        """Returns the shape that the call gives an operand, unless it has a symbolic size."""
        stated = (self._call.arrays or {}).get(operand.name)
        if stated is None or None in stated.shape:
            return None
        return tuple(size for size in stated.shape if size is not None)

    # Warnings. A guess is never silent where it could change a result.

    def check_alias(self, output: str, array: ArrayLike, input_array: ArrayLike) -> None:
        """Checks the array that was given for an aliased output, of which only the type counts."""
        input = self._call.aliases[output]
        if np.shape(array) != np.shape(input_array):
            shapes = f"{format_shape(np.shape(input_array))} and {format_shape(np.shape(array))}"
            raise Fault(f"{input} and {output} are aliased, but have the shapes {shapes}")
        if not arrays.have_equal_contents(array, input_array):
            message = f"{output} is an alias of {input}, so it starts as that, and not as given"
            self._warn(message, severity="note")

    def _warn_of_guesses(self) -> None:
        for caveat in self._call.caveats:
            self._warn(caveat, severity="note")
        if strays := stray_names(self._given):
            self._warn(f"these arrays are no operands, and are not used: {', '.join(strays)}")

    def _warn_of_written_input(self, input: OperandT, writer: str, where: str | None) -> None:
        self._warn(
            f"'{writer}' writes to the input {input.name}, which no result will show; "
            f"if the call aliases it to an output, say so with --alias {input.name}=outN",
            where=where,
        )

    def _warn(self, message: str, severity: str = "warning", where: str | None = None) -> None:
        self._options.warn(MosaicWarning.at(where or self._kernel.source_name, message, severity))

    def _mismatch(self, message: str, operands: Iterable[OperandT]) -> Fault:
        """Returns a fault with a note on what each of these operands should be."""
        return Fault(message, [(None, f"the kernel expects {self._describe(x)}") for x in operands])
