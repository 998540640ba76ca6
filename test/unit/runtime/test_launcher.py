"""What the launcher asks of NVIDIA's driver, with a stand-in for its functions."""

import ctypes
import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from gpu_text import gpu_kernel

import mosaic_opt
from mosaic_opt.layout.gpu.targets import Architecture
from mosaic_opt.runtime.gpu import launch
from mosaic_opt.runtime.gpu.compiled import compile_kernel

cuda = pytest.importorskip("cuda.bindings.driver")
COPY = "ptx ld.global.b32 %x, [%g0]\nptx st.global.b32 [%g1], %x"


class Driver:
    """Records the calls. Its memory is the CPU's, and a launch copies buffer 0 to buffer 1."""

    def __init__(self):
        self.calls, self.memories, self.failures = [], [], {}

    def __getattr__(self, name):
        if not name[2].isupper() or not name.startswith("cu"):
            return getattr(cuda, name)

        def call(*arguments):
            self.calls.append((name, arguments))
            return self.failures.get(name, cuda.CUresult.CUDA_SUCCESS), self.act(name, arguments)

        return call

    def act(self, name, arguments):
        if name in ("cuMemAlloc", "cuTensorMapEncodeTiled"):
            size = arguments[0] if name == "cuMemAlloc" else 128
            self.memories.append(ctypes.create_string_buffer(size))
            address = ctypes.addressof(self.memories[-1])
            return address if name == "cuMemAlloc" else SimpleNamespace(getPtr=lambda: address)
        if name.startswith("cuMemcpy"):
            ctypes.memmove(*arguments)
        if name == "cuLaunchKernelEx":
            table = (ctypes.POINTER(ctypes.c_uint64) * 2).from_address(arguments[2])
            ctypes.memmove(table[1][0], table[0][0], len(self.memories[1]))
        return b"it went wrong" if name == "cuGetErrorString" else 0

    def arguments_of(self, name):
        return [arguments for own, arguments in self.calls if own == name]


@pytest.fixture
def driver(monkeypatch):
    stand_in = Driver()
    monkeypatch.setattr(launch, "_driver", lambda: stand_in)
    yield stand_in
    launch._primary_context.cache_clear()


def compiled(**keywords):
    return compile_kernel(mosaic_opt.parse(gpu_kernel(COPY, **keywords)), Architecture(90, "a"))


def launcher(**keywords):
    own = compiled(**keywords)
    return launch.Kernel(json.loads(json.dumps(own.description)), own.ptx)


@pytest.mark.parametrize(
    ("type", "values"),
    [("i32", np.arange(-32, 32)), ("bf16", np.arange(64) / 4), ("i4", np.arange(64) % 16 - 8)],
)
def test_values_go_to_the_gpu_and_back_in_the_kernels_types(driver, type, values):
    results = launcher(buffers=(f"64x{type}",) * 2).run({"in0": values})
    np.testing.assert_array_equal(results["out0"], values)
    assert len(driver.arguments_of("cuMemFree")) == 2


def test_a_descriptor_is_given_minor_first_with_strides_in_bytes(driver):
    tiles = {"sizes": (4, 8, 64), "strides": (512, 64, 1), "box": (2, 8, 64), "swizzle": 128}
    kernel = launcher(buffers=("2048xf16",) * 2, descriptors=[{**tiles, "type": "f16"}])
    kernel.run({"in0": np.zeros(2048)})
    ((type, rank, _, *lists, _, swizzle, _, _),) = driver.arguments_of("cuTensorMapEncodeTiled")
    assert (type.name[-7:], rank, swizzle.name[-4:]) == ("FLOAT16", 3, "128B")
    assert [list(map(int, x)) for x in lists] == [[64, 8, 4], [128, 1024], [64, 8, 2], [1, 1, 1]]


@pytest.mark.parametrize(("blocks", "is_portable"), [(8, True), (9, False), (16, False)])
def test_a_large_cluster_is_launched_with_its_attribute(driver, blocks, is_portable):
    launcher(grid=blocks, cluster=blocks).run({"in0": np.arange(32)})
    attributes = [arguments[1].name for arguments in driver.arguments_of("cuFuncSetAttribute")]
    assert any("NON_PORTABLE" in name for name in attributes) != is_portable
    ((config, *_),) = driver.arguments_of("cuLaunchKernelEx")
    assert config.attrs[0].value.clusterDim.x == blocks


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({}, "the operands lack in0"),
        ({"in0": np.arange(31)}, r"in0 is int64\[31\], but the kernel expects int32\[32\]"),
        ({"in0": np.zeros(32)}, "in0 is float64"),
        ({"in0": np.full(32, 1 << 40)}, "in0 holds 1099511627776"),
    ],
)
def test_an_operand_that_does_not_fit_is_refused_before_any_launch(driver, arrays, message):
    with pytest.raises(launch.LaunchError, match=message):
        launcher().run(arrays)
    assert not driver.calls


def test_an_error_of_the_drivers_is_named(driver):
    driver.failures["cuCtxSynchronize"] = cuda.CUresult.CUDA_ERROR_ILLEGAL_ADDRESS
    with pytest.raises(launch.LaunchError, match="CUDA_ERROR_ILLEGAL_ADDRESS: it went wrong"):
        launcher().run({"in0": np.arange(32)})


def test_the_folder_needs_nothing_of_ours_and_says_when_there_is_no_gpu(tmp_path):
    for name, contents in compiled().launcher_files().items():
        (tmp_path / name).write_bytes(contents)
    np.savez(tmp_path / "args.npz", in0=np.arange(32))
    (tmp_path / "results.npz").write_text("as it was")
    command = [sys.executable, "-I", "launch.py", "args.npz", "results.npz"]
    environment = {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("launch.py: error: there is no GPU here")
    assert (tmp_path / "results.npz").read_text() == "as it was"
