"""The stages from an outlined kernel to PTX. `passes.py` has their contracts."""

import re
from pathlib import Path

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import nested_ops
from mosaic_opt.dialects.gpu.architecture import check_instructions
from mosaic_opt.dialects.gpu.host_calls import callee
from mosaic_opt.layout.gpu.launch import BUFFER_ALIGNMENT, DESCRIPTOR_ALIGNMENT
from mosaic_opt.layout.gpu.targets import Architecture
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import llvm
from mosaic_opt.passes.gpu import nvptx, toolkit
from mosaic_opt.passes.gpu.outlining import DESCRIPTOR_BYTES
from mosaic_opt.passes.rewrite import integer_attribute

_TO_LLVM = """
    erase-mosaic-gpu-types, canonicalize, arith-expand, canonicalize, convert-vector-to-scf,
    convert-scf-to-cf, convert-nvvm-to-llvm, expand-strided-metadata, lower-affine,
    convert-arith-to-llvm, canonicalize, cse,
    gpu.module(convert-gpu-to-nvvm{index-bitwidth=64}, canonicalize, cse),
    convert-vector-to-llvm, convert-math-to-llvm, convert-to-llvm, reconcile-unrealized-casts
"""
_ADD_LINES = "ensure-debug-info-scope-on-llvm-func{emission-kind=DebugDirectivesOnly}"

LLVM_FLAGS = "-nvptx-prec-divf32=1"
"""With this, `arith.divf` of `f32` is within 2 ulp and gives the same bits as under JAX."""

_COMMIT = re.compile(r"(llvm\.nvvm\.tcgen05\.commit(?:\.mc)?)\.(cg[12])")
"""Newer LLVMs have one such intrinsic for every address space. Here, a shared one has its own."""

_SHARED_ALIGNMENT = 1024
"""The pattern of the widest swizzle repeats after this many bytes."""
_MIN_PTX_VERSION = 88
_PTX_VERSIONS = {88: 90, 110: 90}
"""For each architecture that is newer than PTX 8.8, the first version that has it."""


def convert_to_llvm(module: ir.Operation) -> None:
    _rename_intrinsics(_find_container(module))
    converted = nvptx.run_passes(module, " ".join(_TO_LLVM.split()))
    for op in nested_ops(converted):
        if not op.name.startswith(("llvm.", "nvvm.", "gpu.module")):
            raise _unconverted(op)
    _replace_contents(module, converted)


def _rename_intrinsics(container: ir.Operation) -> None:
    for op in nested_ops(container):
        if isinstance(call := op.opview, llvm.CallIntrinsicOp) and len(op.operands):
            address, name = op.operands[0].type, call.intrin.value
            is_shared = isinstance(address, llvm.PointerType) and address.address_space == 3
            if is_shared and (found := _COMMIT.fullmatch(name)):
                call.intrin = ir.StringAttr.get(f"{found[1]}.shared.{found[2]}")


def _unconverted(op: ir.Operation) -> OpError:
    """Blames the op that a leftover cast serves, if there is one."""
    if op.name == "builtin.unrealized_conversion_cast":
        users = (use.owner.operation for result in op.results for use in result.uses)
        op = next((user for user in users if not user.name.startswith(("llvm.", "nvvm."))), op)
    types = ", ".join(dict.fromkeys(str(value.type) for value in [*op.operands, *op.results]))
    return OpError(op, f"'{op.name}' on {types} has no form in LLVM, so it cannot be compiled")


def _replace_contents(module: ir.Operation, new: ir.Operation) -> None:
    block = module.regions[0].blocks[0]
    for op in list(block):
        op.erase()
    for op in list(new.regions[0].blocks[0]):
        block.append(op)


def _find_container(module: ir.Operation) -> ir.Operation:
    ops = list(module.regions[0].blocks[0])
    if len(ops) != 1 or ops[0].operation.name != "gpu.module":
        raise OpError(module, "this pass needs a lone gpu.module; run --gpu-outline first")
    return ops[0].operation


def _find_kernel(module: ir.Operation) -> ir.Operation:
    for op in _find_container(module).regions[0].blocks[0]:
        if op.operation.name == "llvm.func" and "nvvm.kernel" in op.attributes:
            return op.operation
    raise OpError(module, "this pass needs an llvm.func; run --gpu-convert-to-llvm first")


def set_abi(module: ir.Operation) -> None:
    kernel = _find_kernel(module)
    if "arg_attrs" in kernel.attributes:
        return
    count = len(kernel.regions[0].blocks[0].arguments)
    parameters = [{"llvm.align": integer_attribute(BUFFER_ALIGNMENT)}] * count
    if DESCRIPTOR_BYTES in kernel.attributes:
        size = ir.IntegerAttr(kernel.attributes[DESCRIPTOR_BYTES]).value
        del kernel.attributes[DESCRIPTOR_BYTES]
        parameters[-1] = {
            "llvm.align": integer_attribute(DESCRIPTOR_ALIGNMENT),
            "llvm.byval": ir.TypeAttr.get(ir.Type.parse(f"!llvm.array<{size} x i8>")),
            "nvvm.grid_constant": ir.UnitAttr.get(),
        }
    kernel.attributes["arg_attrs"] = ir.ArrayAttr.get(list(map(ir.DictAttr.get, parameters)))
    kernel.attributes["nvvm.minctasm"] = integer_attribute(1, 32)
    for op in _find_container(module).regions[0].blocks[0]:
        if op.operation.name == "llvm.mlir.global" and _name(op).startswith("__dynamic_shmem__"):
            op.attributes["linkage"] = ir.Attribute.parse("#llvm.linkage<external>")
            op.attributes["alignment"] = integer_attribute(_SHARED_ALIGNMENT)


def _name(op: ir.Operation | ir.OpView) -> str:
    return ir.StringAttr(op.attributes["sym_name"]).value


def emit_ptx(module: ir.Operation, architecture: Architecture) -> None:
    kernel = _find_kernel(module)
    if "arg_attrs" not in kernel.attributes:
        raise OpError(kernel, "this pass needs the kernel's parameters; run --gpu-set-abi first")
    if architecture.name not in nvptx.architectures():
        known = ", ".join(sorted(nvptx.architectures(), key=Architecture.parse))
        raise OpError(kernel, f"LLVM knows no architecture {architecture.name}; it has {known}")
    check_instructions(module, architecture)
    features = f"+ptx{_PTX_VERSIONS.get(architecture.number, _MIN_PTX_VERSION)}"
    ptx = nvptx.emit_ptx(
        nvptx.run_passes(module, _ADD_LINES),
        architecture=architecture.name,
        features=features,
        libdevice=_find_libdevice(kernel),
        flags=LLVM_FLAGS,
    )
    target = f'#nvvm.target<O = 3, chip = "{architecture.name}", features = "{features}">'
    code = ir.Attribute.parse(f"#gpu.object<{target}, assembly = {ir.StringAttr.get(ptx)}>")
    attributes = {"sym_name": kernel.attributes["sym_name"], "objects": ir.ArrayAttr.get([code])}
    attributes["offloadingHandler"] = ir.Attribute.parse("#gpu.select_object")
    container = _find_container(module)
    ir.Operation.create(
        "gpu.binary", attributes=attributes, loc=kernel.location, ip=ir.InsertionPoint(container)
    )
    container.erase()


def _find_libdevice(kernel: ir.Operation) -> Path | None:
    """Returns NVIDIA's math library if the kernel calls it."""
    for op in nested_ops(kernel):
        if op.name == "llvm.call" and (name := callee(op) or "").startswith("__nv_"):
            if path := toolkit.find_libdevice():
                return path
            raise OpError(op, f"{name} is in NVIDIA's math library, libdevice; {toolkit.REMEDY}")
    return None
