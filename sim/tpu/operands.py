"""Checking one of a user's arrays against the operand that it is for."""

from collections.abc import Iterable, Mapping, Sequence

from numpy.typing import ArrayLike

from mosaic_opt.core.launch import GridIndex
from mosaic_opt.core.signature import Role
from mosaic_opt.dialects.tpu.convention import Operand, Signature
from mosaic_opt.sim import arrays
from mosaic_opt.sim.arguments import as_array
from mosaic_opt.sim.elements import I32, Array, Type
from mosaic_opt.sim.errors import Fault, format_shape
from mosaic_opt.sim.tpu.types import read_type


def type_of(operand: Operand) -> Type:
    """Returns the type of the kernel's argument. A grid bound has no argument, and is an i32."""
    return Type(I32) if operand.value is None else read_type(operand.value.type)


def describe_role(operand: Operand) -> str:
    return "scalar prefetch" if operand.role == Role.PREFETCH else operand.role.value


def describe_operand(operand: Operand) -> str:
    """Returns a line such as `in0: input, f32, 8x128`."""
    if operand.window:
        block = operand.window.shape
        shape = f"any shape of rank {len(block)}, in blocks of {format_shape(block)}"
    else:
        shape = format_shape(operand.shape)
    return f"{operand.name}: {describe_role(operand)}, {type_of(operand).element.name}, {shape}"


def whole_shape(operand: Operand, array: Array) -> tuple[int, ...]:
    """Returns an array's shape as the kernel sees it, or fails if it cannot be this operand."""
    expected, layout = operand.shape, type_of(operand).layout
    shape: tuple[int, ...] = array.shape
    if array.size == 1 and len(shape) < 2 and len(expected) < 2:  # JAX passes scalars as [1].
        shape = (1,) * len(expected)
    if len(shape) == len(expected):
        # Lowering may have rounded the argument up to whole tiles.
        padded = layout.padded(shape) if layout else shape
        sizes = zip(shape, expected, padded, strict=True)
        if operand.window or all(
            want is None or size <= want <= most for size, want, most in sizes
        ):
            return shape
    raise Fault(
        f"{operand.name} has shape {format_shape(array.shape)}, "
        f"but the kernel expects {describe_operand(operand)}"
    )


def split_by_device(name: str, given: ArrayLike, devices: int | None) -> list[Array]:
    """Returns each device's part of an array. With `devices`, it has a leading axis for them."""
    array = as_array(name, given)
    if devices is None:
        return [array]
    if array.shape[:1] != (devices,):
        raise Fault(
            f"{name} has shape {format_shape(array.shape)}, but with {devices} devices "
            f"it needs a leading axis of {devices}; stack the devices' arrays"
        )
    return [array[device, ...] for device in range(devices)]


def read_grid_bounds(
    signature: Signature, given: Mapping[str, ArrayLike], devices: int | None
) -> list[list[int]]:
    """Returns the dynamic bounds of the grid on each device."""
    bounds: list[list[int]] = [[] for _ in range(devices or 1)]
    for operand in signature.with_role(Role.GRID_BOUND):
        for device, array in enumerate(split_by_device(operand.name, given[operand.name], devices)):
            whole_shape(operand, array)
            bound = I32.signed(arrays.to_bits(operand.name, array, I32)).item()
            if bound < 0:
                raise Fault(f"{operand.name} is a grid bound, and cannot be {bound}")
            bounds[device].append(bound)
    return bounds


def fill_grid(sizes: Sequence[int | None], bounds: Iterable[int]) -> GridIndex:
    """Returns a grid with the dynamic bounds in the places of its Nones."""
    remaining = iter(bounds)
    return tuple(next(remaining) if size is None else size for size in sizes)
