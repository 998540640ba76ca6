#include "dialects/tpu/Verification.h"

#define GET_OP_CLASSES
#include "dialects/tpu/DMAOps.h.inc"
#define GET_OP_CLASSES
#include "dialects/tpu/DMAOps.cpp.inc"

namespace mosaic::tpu {

void TPUDialect::addDMAOps() {
  addOperations<
#define GET_OP_LIST
#include "dialects/tpu/DMAOps.cpp.inc"
      >();
}

template <typename Op> static bool isRemote(Op op) {
  return op.getDeviceId() || op.getCoreId();
}

/// Whether a SparseCore copies into its own memory from elsewhere.
template <typename Op> static bool isInbound(Op op) {
  CoreType core = issuer(op);
  MemorySpace own = core == CoreType::sc_vector_subcore ? MemorySpace::vmem
                                                        : MemorySpace::smem;
  auto isOwn = [&](Value memref) {
    return memorySpace(memref) == own && owner(memref).value_or(core) == core;
  };
  return core != CoreType::tc && !isRemote(op) && isOwn(op.getTarget()) &&
         !isOwn(op.getSource());
}

static LogicalResult verifyOwnSemaphore(Operation *op, StringRef role,
                                        Value semaphore) {
  CoreType core = issuer(op);
  if (owner(semaphore).value_or(core) == core)
    return success();
  return op->emitOpError() << "the " << role << " semaphore must belong to "
                           << stringifyEnum(core) << ", the issuer, not to "
                           << stringifyEnum(*owner(semaphore));
}

template <typename Op> static LogicalResult verifyCopySemaphores(Op op) {
  Value source = op.getSourceSemaphore(), target = op.getTargetSemaphore();
  if (source && target &&
      getElementTypeOrSelf(source) != getElementTypeOrSelf(target))
    return op.emitOpError("needs two semaphores of one kind");

  auto isTensorCoreSmem = [](Value memref) {
    return memorySpace(memref) == MemorySpace::smem &&
           owner(memref) == CoreType::tc;
  };
  Value either = source ? source : target;
  if (either && isa<SemaphoreType>(getElementTypeOrSelf(either)) &&
      (isTensorCoreSmem(op.getSource()) || isTensorCoreSmem(op.getTarget())))
    return op.emitOpError("needs DMA semaphores to copy a TensorCore's smem");
  return verifyOwnSemaphore(op, "source", source);
}

template <typename Op>
static LogicalResult verifyCopy(Op op, std::optional<CoreType> namedTarget) {
  CoreType from = issuer(op);
  CoreType to =
      namedTarget.value_or(owner(op.getTargetSemaphore()).value_or(from));
  if (op.getPriority() > 1)
    return op.emitOpError("the priority must be 0 or 1");
  if (op.getPriority() && isRemote(op))
    return op.emitOpError("a remote copy must have priority 0");
  if (op.getStrictOrdering() && from == CoreType::tc)
    return op.emitOpError("only a SparseCore has strict_ordering");
  if (to != from && !op.getCoreId())
    return op.emitOpError()
           << "needs a core_id to copy from " << stringifyEnum(from) << " to "
           << stringifyEnum(to);
  if (op.getSubcoreId() && to != CoreType::sc_vector_subcore)
    return op.emitOpError() << "has a subcore_id, but its target is "
                            << stringifyEnum(to) << ", not sc_vector_subcore";
  if (from != CoreType::tc && !(op.getSource().getType().getMemorySpace() &&
                                op.getTarget().getType().getMemorySpace()))
    return op.emitOpError(
        "on a SparseCore, source and target must state their memory spaces");
  return verifyCopySemaphores(op);
}

template <typename Op>
static LogicalResult verifyNoLocalSourceSemaphore(Op op) {
  if (!op.getSourceSemaphore() || issuer(op) != CoreType::tc || isRemote(op))
    return success();
  return op.emitOpError("on a TensorCore, only a remote copy has a source "
                        "semaphore; drop it, or give a device_id or core_id");
}

LogicalResult EnqueueDMAOp::verify() {
  if (failed(verifyCopy(*this, getCoreType())))
    return failure();
  if (isRemote(*this) && !getSourceSemaphore())
    return emitOpError("a remote copy needs a source semaphore");
  if (issuer(*this) == CoreType::tc && !getTargetSemaphore())
    return emitOpError("a TensorCore's copy needs a target semaphore");
  if (failed(verifyNoLocalSourceSemaphore(*this)))
    return failure();
  if (isInbound(*this) && getSourceSemaphore())
    return emitOpError(
        "a SparseCore's copy into its own memory has no source semaphore");
  return success();
}

LogicalResult WaitDMAOp::verify() {
  if (failed(verifyCopy(*this, std::nullopt)))
    return failure();
  StringRef role = getWaitTarget() ? "target" : "source";
  Value awaited = getWaitTarget() ? getTargetSemaphore() : getSourceSemaphore();
  if (!awaited && issuer(*this) == CoreType::tc)
    return emitOpError() << "has no " << role << " semaphore to wait on";
  if (getWaitTarget() && failed(verifyNoLocalSourceSemaphore(*this)))
    return failure();
  if (isInbound(*this) && !getWaitTarget())
    return emitOpError("a SparseCore can only wait for the target of a copy "
                       "into its own memory");
  return verifyOwnSemaphore(*this, role, awaited);
}

LogicalResult WaitDMA2Op::verify() {
  return verifyOwnSemaphore(*this, "awaited", getSemaphore());
}

/// True for a gather into the issuer's VMEM, false for a scatter out of it.
static FailureOr<bool> verifyIndirect(Operation *op, Value source,
                                      Value target) {
  if (failed(verifyIssuedByVectorSubcore(op)))
    return failure();
  auto isFar = [](Value memref) {
    std::optional<MemorySpace> space = memorySpace(memref);
    return space == MemorySpace::hbm || space == MemorySpace::vmem_shared ||
           (space == MemorySpace::vmem && owner(memref) == CoreType::tc);
  };
  if (isFar(source) && memorySpace(target) == MemorySpace::vmem)
    return true;
  if (memorySpace(source) == MemorySpace::vmem && isFar(target))
    return false;
  return op->emitOpError("must copy between the issuer's vmem and one of hbm, "
                         "vmem_shared or a TensorCore's vmem");
}

LogicalResult EnqueueIndirectDMAOp::verify() {
  FailureOr<bool> gathers = verifyIndirect(*this, getSource(), getTarget());
  if (failed(gathers))
    return failure();
  if (isa<MemRefType>(getOffsets().getType()) &&
      memorySpace(getOffsets()) != MemorySpace::vmem)
    return emitOpError("the offsets must be in vmem");

  ArrayRef<int64_t> near = getSource().getType().getShape();
  ArrayRef<int64_t> far = getTarget().getType().getShape();
  if (*gathers)
    std::swap(near, far);
  ArrayRef<int64_t> offsets =
      cast<ShapedType>(getOffsets().getType()).getShape();
  if (offsets.size() != 1 && (offsets.size() != 2 || offsets[0] != 1))
    return emitOpError("the offsets must have shape [n] or [1, n]");
  if (far.size() < offsets.size() || (offsets.size() == 2 && far[0] != 1))
    return emitOpError("the far side must have the rows in the dimension that "
                       "the offsets list, and only a 1 before it");
  SmallVector<int64_t> expected(offsets);
  llvm::append_range(expected, far.drop_front(offsets.size()));
  return verifyShape(*this, "the side in vmem", near, expected);
}

LogicalResult WaitIndirectDMAOp::verify() {
  return verifyIndirect(*this, getSrc(), getDst());
}

} // namespace mosaic::tpu
