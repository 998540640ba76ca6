"""Launches a Mosaic GPU kernel, from the kernel.ptx and launch.json beside this file.

It needs numpy, ml_dtypes, cuda-bindings and NVIDIA's driver. As a program, it reads the operands
in0, in1, ... from one file, and writes the results out0, out1, ... to another:

    python launch.py ARGS.npz RESULTS.npz

Imported, it takes PyTorch, CuPy or JAX arrays that are on the GPU, and copies none:

    kernel = launch.load()
    result = kernel(a, b)
    kernel(a, b, out=result)
"""

import ctypes
import json
import math
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import ml_dtypes  # noqa: F401  # It teaches numpy the names of the narrow types.
import numpy as np

__all__ = ["Kernel", "LaunchError", "load"]

SCHEMA = 1
_ALIGNMENT = 256
"""The kernel was compiled for buffers that start at a multiple of this many bytes."""
_PORTABLE_CLUSTER = 8


class LaunchError(Exception):
    """The arrays do not suit the kernel, or the driver has failed."""


# The contents of launch.json.


class Buffer(TypedDict):
    """An operand or a result. One that the kernel never uses has no shape and no type."""

    shape: list[int] | None
    type: str | None
    """numpy's name for it. Elements of fewer than 8 bits are packed, from the low bits up."""
    bits: int


class Descriptor(TypedDict):
    """The arguments of `cuTensorMapEncodeTiled` or `cuTensorMapEncodeIm2col`, minor first."""

    position: int
    """Its own first byte in the last parameter."""
    buffer: int
    start: int
    """The byte of that buffer at which the tensor starts."""
    data_type: str
    sizes: list[int]
    byte_strides: list[int]
    element_strides: list[int]
    box: list[int]
    """For im2col, the channels and the pixels."""
    swizzle: str
    lower_corner: list[int] | None
    upper_corner: list[int] | None
    """Only im2col has corners."""


class Description(TypedDict):
    """A launch. The parameters are `pointer_count` addresses, and then any descriptors by value."""

    schema: int
    entry: str
    architecture: str
    grid: list[int]
    cluster: list[int]
    block: list[int]
    shared_bytes: int
    buffers: list[Buffer]
    """The operands, and then the results."""
    input_count: int
    is_call_known: bool
    """If not, `input_count` is a guess, which the caller's arrays override."""
    aliases: dict[str, str]
    """For each result that is the same memory as an operand, that operand."""
    pointer_count: int
    descriptor_bytes: int
    descriptors: list[Descriptor]


_UNUSED: Buffer = {"shape": None, "type": None, "bits": 8}


# The driver.


@cache
def _driver() -> Any:
    try:
        from cuda.bindings import driver
    except ImportError:
        raise LaunchError("launching a kernel needs the package cuda-bindings") from None
    try:
        (status,) = driver.cuInit(0)
    except RuntimeError:
        raise LaunchError("there is no GPU here: NVIDIA's driver is not installed") from None
    if status:
        raise LaunchError(f"there is no GPU here: cuInit gave {status.name}")
    return driver


def _call(function: str, *arguments: object) -> Any:
    """Returns what a function of the driver gives, or raises its error by name."""
    status, *results = getattr(_driver(), function)(*arguments)
    if status:
        meaning = _driver().cuGetErrorString(status)[1] or b"it is not documented"
        raise LaunchError(f"{function} gave {status.name}: {meaning.decode()}")
    return results[0] if results else None


@cache
def _primary_context(device: int) -> Any:
    """Returns the context that PyTorch, CuPy and JAX use too."""
    return _call("cuDevicePrimaryCtxRetain", _call("cuDeviceGet", device))


@contextmanager
def _on_device(device: int) -> Iterator[None]:
    _call("cuCtxPushCurrent", _primary_context(device))
    try:
        yield
    finally:
        _driver().cuCtxPopCurrent()


def compute_capability(device: int = 0) -> int:
    """Returns a GPU's compute capability as it is in the name of an architecture: 90 for 9.0."""
    kinds, handle = _driver().CUdevice_attribute, _call("cuDeviceGet", device)
    major = _call(
        "cuDeviceGetAttribute", kinds.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, handle
    )
    minor = _call(
        "cuDeviceGetAttribute", kinds.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, handle
    )
    return int(10 * major + minor)


def _encode(descriptor: Descriptor, address: int) -> bytes:
    """Returns the 128 bytes of a TMA descriptor, for a buffer at this address."""
    cuda = _driver()
    tensor = (
        getattr(cuda.CUtensorMapDataType, descriptor["data_type"]),
        len(descriptor["sizes"]),
        address + descriptor["start"],
        [cuda.cuuint64_t(size) for size in descriptor["sizes"]],
        [cuda.cuuint64_t(stride) for stride in descriptor["byte_strides"] or [0]],
    )
    storage = (
        [cuda.cuuint32_t(step) for step in descriptor["element_strides"]],
        cuda.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
        getattr(cuda.CUtensorMapSwizzle, descriptor["swizzle"]),
        cuda.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_NONE,
        cuda.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
    )
    if descriptor["lower_corner"] is None:
        box = [cuda.cuuint32_t(size) for size in descriptor["box"]]
        encoded = _call("cuTensorMapEncodeTiled", *tensor, box, *storage)
    else:
        corners = descriptor["lower_corner"], descriptor["upper_corner"]
        encoded = _call("cuTensorMapEncodeIm2col", *tensor, *corners, *descriptor["box"], *storage)
    return ctypes.string_at(encoded.getPtr(), 128)


# The kernel.


class Kernel:
    """A compiled kernel. Call it on arrays that are on a GPU, or `run` it on numpy's."""

    def __init__(self, description: Description, code: bytes) -> None:
        if description.get("schema") != SCHEMA:
            raise LaunchError("launch.json is of another release; use the launch.py beside it")
        self.description = description
        self._code = code
        self._functions: dict[int, Any] = {}
        """The loaded kernel, by device."""

    def __call__(self, *inputs: Any, out: Any = None, stream: int | None = None) -> Any:
        """Launches the kernel, and returns its result, or a tuple of several.

        The results go into `out`, or else into new arrays of zeros. An aliased result is its
        operand, but under JAX, whose arrays never change, it is a copy. `stream` is a CUDA stream's
        handle, by default the current one of PyTorch or CuPy. Only with JAX does the call wait.
        """
        given = [] if out is None else list(out) if isinstance(out, list | tuple) else [out]
        arrays = {f"in{number}": array for number, array in enumerate(inputs)}
        arrays |= {f"out{number}": array for number, array in enumerate(given)}
        buffers = self._name_buffers(arrays)
        wanted = sum(name.startswith("in") for name in buffers)
        if len(inputs) != wanted or (given and len(arrays) != len(buffers)) or not arrays:
            counts = f"{wanted} operands and {len(buffers) - wanted} results"
            raise LaunchError(f"the kernel has {counts}, but got {len(inputs)} and {len(given)}")
        first_name, first = next(iter(arrays.items()))
        library = _library_of(first_name, first)
        if any(_library_of("out", array) == "jax" for array in given):
            raise LaunchError("JAX's arrays never change, so they cannot be given as `out`")
        for name, buffer in buffers.items():
            operand = self.description["aliases"].get(name)
            if name in arrays:
                continue
            if operand is None:
                arrays[name] = _zeros(first, library, buffer)
            elif _library_of(operand, arrays[operand]) == "jax":
                arrays[name] = arrays[operand] = arrays[operand].copy()
            else:
                arrays[name] = arrays[operand]
        if stream is None:
            stream = _current_stream(first, library)
        views = {name: _view(name, arrays[name], stream) for name in buffers}
        self._check(views, buffers)
        with _on_device(views[first_name].device):
            self._launch(
                [view.address for view in views.values()], views[first_name].device, stream
            )
            if any(_library_of(name, array) == "jax" for name, array in arrays.items()):
                _call("cuStreamSynchronize", stream)  # JAX does not know of this stream's work.
        results = tuple(arrays[name] for name in buffers if name.startswith("out"))
        return results[0] if len(results) == 1 else results

    def run(self, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Copies numpy's arrays to the first GPU, runs the kernel, and returns its results.

        A result starts as the `outN` that is given, or else as zeros. A type that numpy lacks is
        taken and returned as its values in a wider one.
        """
        buffers, aliases = self._name_buffers(arrays), self.description["aliases"]
        if unknown := [name for name in arrays if name not in buffers and "want" not in name]:
            raise LaunchError(f"the kernel has no operand {', '.join(unknown)}")
        for result, operand in aliases.items():
            typed = buffers[result] if buffers[result]["type"] else buffers[operand]
            buffers[result] = buffers[operand] = typed
        contents = {
            name: _to_bytes(name, arrays.get(name), buffer)
            for name, buffer in buffers.items()
            if name not in aliases
        }
        with _on_device(0), ExitStack() as cleanup:
            addresses = {}
            for name, data in contents.items():
                addresses[name] = int(_call("cuMemAlloc", max(data.size, 1)))
                cleanup.callback(_driver().cuMemFree, addresses[name])
                _call("cuMemcpyHtoD", addresses[name], data.ctypes.data, data.size)
            self._launch([addresses[aliases.get(name, name)] for name in buffers], 0, 0)
            _call("cuCtxSynchronize")
            results = {}
            for name in (name for name in buffers if name.startswith("out")):
                owner = aliases.get(name, name)
                data = np.empty_like(contents[owner])
                _call("cuMemcpyDtoH", data.ctypes.data, addresses[owner], data.size)
                results[name] = _from_bytes(
                    data, buffers[name], arrays.get(name, arrays.get(owner))
                )
        return results

    def _name_buffers(self, given: Mapping[str, object]) -> dict[str, Buffer]:
        """Returns the buffers in order. With no known call, the given names say which is which."""
        buffers, inputs = self.description["buffers"], self.description["input_count"]
        outputs = len(buffers) - inputs
        if not self.description["is_call_known"]:
            names = [*given, *self.description["aliases"], *self.description["aliases"].values()]
            named_inputs, named_outputs = (_count_names(names, kind) for kind in ("in", "out"))
            if _count_names(list(given), "out"):
                inputs = max(named_inputs, len(buffers) - named_outputs)
            else:
                inputs = max(named_inputs, inputs)
            outputs = max(named_outputs, len(buffers) - inputs)
        names = [*(f"in{n}" for n in range(inputs)), *(f"out{n}" for n in range(outputs))]
        return {name: buffers[n] if n < len(buffers) else _UNUSED for n, name in enumerate(names)}

    def _check(self, views: Mapping[str, "_View"], buffers: Mapping[str, Buffer]) -> None:
        if len({view.device for view in views.values()}) > 1:
            raise LaunchError("the arrays are on different GPUs")
        for result, operand in self.description["aliases"].items():
            if views[result].address != views[operand].address:
                raise LaunchError(f"{result} is an alias of {operand}, so give one array for both")
        for name, view in views.items():
            type, shape = _as_stored(buffers[name])
            if type is None:
                continue
            same_type = view.type.removeprefix("u") == type.removeprefix("u")
            if not same_type or not _have_same_shape(view.shape, shape):
                expected = f"the kernel expects {type}{list(shape)}"
                raise LaunchError(f"{name} is {view.type}{list(view.shape)}, but {expected}")
            if not view.is_row_major:
                raise LaunchError(f"{name} is not contiguous and row-major; make a copy that is")
            if view.address % _ALIGNMENT:
                raise LaunchError(f"{name} starts at no multiple of {_ALIGNMENT} bytes; copy it")

    def _launch(self, addresses: Sequence[int], device: int, stream: int) -> None:
        cuda, description = _driver(), self.description
        if device not in self._functions:
            self._functions[device] = self._load(device)
        parameters: list[Any] = list(
            map(ctypes.c_uint64, addresses[: description["pointer_count"]])
        )
        if description["descriptors"]:
            encoded = bytearray(description["descriptor_bytes"])
            for descriptor in description["descriptors"]:
                own = _encode(descriptor, addresses[descriptor["buffer"]])
                encoded[descriptor["position"] : descriptor["position"] + len(own)] = own
            parameters.append(ctypes.create_string_buffer(bytes(encoded)))
        table = (ctypes.c_void_p * len(parameters))(*map(ctypes.addressof, parameters))

        config = cuda.CUlaunchConfig()
        config.gridDimX, config.gridDimY, config.gridDimZ = description["grid"]
        config.blockDimX, config.blockDimY, config.blockDimZ = description["block"]
        config.sharedMemBytes = description["shared_bytes"]
        config.hStream = cuda.CUstream(stream)
        if math.prod(description["cluster"]) > 1:
            cluster = cuda.CUlaunchAttribute()
            cluster.id = cuda.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
            sizes = cluster.value.clusterDim
            sizes.x, sizes.y, sizes.z = description["cluster"]
            config.attrs, config.numAttrs = [cluster], 1
        _call("cuLaunchKernelEx", config, self._functions[device], ctypes.addressof(table), 0)

    def _load(self, device: int) -> Any:
        """Has the driver compile the PTX, which it then keeps in a cache on disk."""
        description, kinds = self.description, _driver().CUfunction_attribute
        try:
            module = _call("cuModuleLoadData", self._code + b"\0")
        except LaunchError as error:
            pair = f"{description['architecture']}, and the GPU is sm_{compute_capability(device)}"
            raise LaunchError(f"{error}; the kernel is for {pair}") from None
        function = _call("cuModuleGetFunction", module, description["entry"].encode())
        shared = kinds.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        _call("cuFuncSetAttribute", function, shared, description["shared_bytes"])
        if math.prod(description["cluster"]) > _PORTABLE_CLUSTER:
            large = kinds.CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED
            _call("cuFuncSetAttribute", function, large, 1)
        return function


def load(folder: str | os.PathLike[str] = Path(__file__).parent) -> Kernel:
    """Returns the kernel in a folder, by default the one beside this file."""
    description = json.loads(Path(folder, "launch.json").read_bytes())
    return Kernel(description, Path(folder, "kernel.ptx").read_bytes())


def _count_names(names: Sequence[str], kind: str) -> int:
    """Returns one more than the highest number among the names of a kind, such as `in`."""
    numbers = (name.removeprefix(kind) for name in names if name.startswith(kind))
    return max((int(n) + 1 for n in numbers if n.isdecimal() and len(n) < 5), default=0)


def _have_same_shape(shape: Sequence[int], other: Sequence[int]) -> bool:
    """Dimensions of size 1 do not count, since JAX adds and drops those."""
    return [size for size in shape if size != 1] == [size for size in other if size != 1]


# The arrays of PyTorch, CuPy and JAX.


class _DLTensor(ctypes.Structure):
    """DLPack's description of an array."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


_DLPACK_CUDA = 2
_DLPACK_DEFAULT_STREAM = 1
_open_capsule = ctypes.PYFUNCTYPE(ctypes.POINTER(_DLTensor), ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _View(NamedTuple):
    """Where an array is on a GPU, and what it holds."""

    address: int
    device: int
    type: str
    shape: tuple[int, ...]
    is_row_major: bool


def _library_of(name: str, array: Any) -> str:
    for base in type(array).__mro__:
        library = base.__module__.partition(".")[0].removesuffix("lib")
        if library in ("torch", "cupy", "jax"):
            return library
    raise LaunchError(f"{name} is no array of PyTorch, CuPy or JAX; `run` takes numpy's")


def _view(name: str, array: Any, stream: int) -> _View:
    """Describes an array, and has its library order the work that fills it before `stream`."""
    if _library_of(name, array) == "torch":
        array = array.detach()
    if array.__dlpack_device__()[0] != _DLPACK_CUDA:
        raise LaunchError(f"{name} is not on a GPU")
    capsule = array.__dlpack__(stream=stream or _DLPACK_DEFAULT_STREAM)
    tensor = _open_capsule(capsule, b"dltensor").contents
    shape = tuple(tensor.shape[: tensor.ndim])
    is_row_major = not tensor.strides or all(
        size == 1 or tensor.strides[dim] == math.prod(shape[dim + 1 :])
        for dim, size in enumerate(shape)
    )
    address = (tensor.data or 0) + tensor.byte_offset
    type = str(array.dtype).removeprefix("torch.")
    return _View(address, tensor.device_id, type, shape, is_row_major)


def _as_stored(buffer: Buffer) -> tuple[str | None, tuple[int, ...]]:
    """Returns the type and shape of a buffer's array. Narrow elements come packed into bytes."""
    shape = tuple(buffer["shape"] if buffer["shape"] is not None else [0])
    if buffer["bits"] >= 8:
        return buffer["type"], shape
    return "uint8", (*shape[:-1], shape[-1] * buffer["bits"] // 8)


def _zeros(like: Any, library: str, buffer: Buffer) -> Any:
    """Returns a new array for a buffer, of the same library and on the same GPU as `like`."""
    type, shape = _as_stored(buffer)
    type, module = type or "uint8", sys.modules[library]
    if library == "torch":
        return module.zeros(shape, dtype=getattr(module, type), device=like.device)
    if library == "jax":
        return module.numpy.zeros(shape, type, device=like.device)
    with like.device:
        return module.zeros(shape, type)


def _current_stream(like: Any, library: str) -> int:
    if library == "torch":
        return int(sys.modules["torch"].cuda.current_stream(like.device).cuda_stream)
    if library == "cupy":
        return int(sys.modules["cupy"].cuda.get_current_stream(like.device.id).ptr)
    return 0


# numpy's arrays.


def _to_bytes(name: str, array: np.ndarray | None, buffer: Buffer) -> np.ndarray:
    """Returns a buffer's first contents. Floats are rounded, but integers must fit."""
    if buffer["type"] is None or buffer["shape"] is None:
        return np.zeros(0, np.uint8)
    type, shape, bits = np.dtype(buffer["type"]), buffer["shape"], buffer["bits"]
    expected = f"the kernel expects {type}{shape}"
    if array is None:
        if name.startswith("in"):
            raise LaunchError(f"the operands lack {name}; {expected}")
        array = np.zeros(shape, type)
    is_float = "float" in type.name
    if array.dtype.type is np.void and is_float and array.itemsize == type.itemsize:
        array = array.view(type)  # numpy saves the types of ml_dtypes with no name.
    holds_integers = "int" in array.dtype.name or array.dtype == bool
    is_suitable = holds_integers or (is_float and "float" in array.dtype.name)
    if not is_suitable or not _have_same_shape(array.shape, shape):
        raise LaunchError(f"{name} is {array.dtype}{list(array.shape)}, but {expected}")
    if not is_float and array.size:
        width = 1 if type == np.bool_ else bits
        for extreme in int(array.min()), int(array.max()):
            if not -(1 << (width - 1)) <= extreme < 1 << width:
                raise LaunchError(f"{name} holds {extreme}, but {expected}")
    data = np.ascontiguousarray(array.astype(type, copy=False)).reshape(-1).view(np.uint8)
    if bits >= 8:
        return data
    own_bits = np.unpackbits(data[:, None], axis=1, count=bits, bitorder="little")
    return np.packbits(own_bits, bitorder="little")


def _from_bytes(data: np.ndarray, buffer: Buffer, given: np.ndarray | None) -> np.ndarray:
    """Returns a result. The array that was given for it says whether integers are unsigned."""
    if buffer["type"] is None or buffer["shape"] is None:
        return np.zeros(0, np.uint8) if given is None else given
    name, shape, bits = buffer["type"], buffer["shape"], buffer["bits"]
    if given is not None and "int" in name:
        name = "u" * given.dtype.name.startswith("u") + name.removeprefix("u")
    if bits < 8:
        own_bits = np.unpackbits(data, count=math.prod(shape) * bits, bitorder="little")
        data = np.packbits(own_bits.reshape(-1, bits), axis=1, bitorder="little")
    result = data.view(name).reshape(shape if given is None else given.shape)
    if name == "bool":
        return result.astype(np.int32)
    if result.dtype.type.__module__ == "numpy":
        return result
    return result.astype(np.float32 if "float" in name else np.uint8 if name[0] == "u" else np.int8)


def main(arguments: Sequence[str]) -> int:
    if len(arguments) != 2:
        print("usage: python launch.py ARGS.npz RESULTS.npz", file=sys.stderr)
        return 1
    source, target = map(Path, arguments)
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        try:
            arrays = dict(np.load(source))
        except Exception as error:  # Damage surfaces from zipfile, zlib and numpy alike.
            raise LaunchError(f"cannot read {source} as an .npz file: {error}") from None
        arrays.pop("undefined", None)  # `mosaic-run --save-args` lists such operands there.
        results: dict[str, Any] = load().run(arrays)
        with draft.open("wb") as file:
            np.savez(file, **results)
        draft.replace(target)
    except (LaunchError, OSError, json.JSONDecodeError) as error:
        draft.unlink(missing_ok=True)
        print(f"launch.py: error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
