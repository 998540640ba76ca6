"""The GPU's passes, with their contracts and options. `docs/passes.md` is made from them.

Each imports its implementation when it first runs, so that a TPU's kernel pays for none.
"""

from mosaic_opt.core.registry import NoOptions, option, register_pass, register_pipeline
from mosaic_opt.layout.gpu.targets import Architecture, check_entry_name
from mosaic_opt.mlir import ir

_TARGET_HELP = "The architecture: sm_90a, sm_100a, or any other that LLVM knows"
_NAME_HELP = "The name of the entry, or else the host function's with _kernel after it"


@register_pass("mosaic-gpu-lower")
class Lower(NoOptions):
    """Lower the ops of the `mosaic_gpu` dialect to those of single threads.

    **Needs** a dump with the layouts and transforms that JAX has inferred. A module without the
    dialect's ops stays as it is. **Leaves** a kernel in the form that JAX serializes: each vector
    is a thread's own registers, and the host function makes a descriptor for each kind of copy.
    [gpu-compile.md](gpu-compile.md#lowering-a-dump) says what it refuses.
    """

    def run(self, op: ir.Operation) -> None:
        from mosaic_opt.passes.gpu.lower.driver import lower

        lower(op)


@register_pass("gpu-outline")
class Outline:
    """Replace the host function by a `gpu.func` with the body of its launch.

    **Needs** a deserialized kernel of single threads. **Leaves** a lone `gpu.module`. The function
    takes a pointer for each buffer, up to the last that it uses, and then one for the TMA
    descriptors if it has any. Each op keeps only the innermost line of its call stack.
    """

    kernel_name: str | None = option(None, _NAME_HELP)

    def __post_init__(self) -> None:
        check_entry_name(self.kernel_name)

    def run(self, op: ir.Operation) -> None:
        from mosaic_opt.passes.gpu.outlining import outline

        outline(op, self.kernel_name)


@register_pass("gpu-poll-barriers")
class PollBarriers(NoOptions):
    """Wait for mbarriers without JAX's hint that the thread may sleep for 10 ms.

    **Needs** nothing. **Leaves** each `nvvm.mbarrier.try_wait.parity` as a loop of inline PTX,
    which cannot be simulated. It changes no result, and speeds up kernels that often wait.
    """

    def run(self, op: ir.Operation) -> None:
        from mosaic_opt.passes.gpu.polling import poll_barriers

        poll_barriers(op)


@register_pass("gpu-convert-to-llvm")
class ConvertToLLVM(NoOptions):
    """Convert an outlined kernel to the `llvm` and `nvvm` dialects, by MLIR's own passes.

    **Needs** what `--gpu-outline` leaves. **Leaves** an `llvm.func`, in which most `math` ops are
    calls of NVIDIA's libdevice.
    """

    def run(self, op: ir.Operation) -> None:
        from mosaic_opt.passes.gpu.compilation import convert_to_llvm

        convert_to_llvm(op)


@register_pass("gpu-set-abi")
class SetAbi(NoOptions):
    """Give the kernel's parameters and its shared memory the forms that a launcher expects.

    **Needs** what `--gpu-convert-to-llvm` leaves, since that conversion would silently drop these
    attributes. **Leaves** the descriptors as one parameter that is passed by value, buffers aligned
    to 256 bytes, and shared memory whose size the launch gives.
    """

    def run(self, op: ir.Operation) -> None:
        from mosaic_opt.passes.gpu.compilation import set_abi

        set_abi(op)


@register_pass("gpu-emit-ptx")
class EmitPtx:
    """Optimize the kernel with LLVM, and compile it to PTX with line information.

    **Needs** what `--gpu-set-abi` leaves, and libdevice if the kernel calls that. **Leaves** a
    `gpu.binary` that has the entry's name and holds the PTX.
    """

    target: str = option("sm_90a", _TARGET_HELP)

    def __post_init__(self) -> None:
        Architecture.parse(self.target)

    def run(self, op: ir.Operation) -> None:
        from mosaic_opt.passes.gpu.compilation import emit_ptx

        emit_ptx(op, Architecture.parse(self.target))


@register_pipeline("gpu-compile")
class Compile:
    """Compile a Mosaic GPU kernel to PTX, whether it is serialized, deserialized or a dump.

    It runs `gpu-deserialize`, `mosaic-gpu-lower`, `gpu-outline`, `gpu-poll-barriers`,
    `gpu-convert-to-llvm`, `gpu-set-abi` and `gpu-emit-ptx`. `mosaic-translate --emit=ptx` writes
    the PTX alone.
    """

    target: str = option("sm_90a", _TARGET_HELP)
    kernel_name: str | None = option(None, _NAME_HELP)

    def __post_init__(self) -> None:
        Architecture.parse(self.target)
        check_entry_name(self.kernel_name)

    def expand(self) -> str:
        name = f"{{kernel-name={self.kernel_name}}}" if self.kernel_name else ""
        return (
            f"gpu-deserialize,mosaic-gpu-lower,gpu-outline{name},gpu-poll-barriers,"
            f"gpu-convert-to-llvm,gpu-set-abi,gpu-emit-ptx{{target={self.target}}}"
        )
