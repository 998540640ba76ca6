#include "dialects/gpu/Dialect.h"

#define GET_OP_CLASSES
#include "dialects/gpu/MatmulOps.h.inc"
#define GET_OP_CLASSES
#include "dialects/gpu/MatmulOps.cpp.inc"

namespace mosaic::mgpu {

void MGPUDialect::addMatmulOps() {
  addOperations<
#define GET_OP_LIST
#include "dialects/gpu/MatmulOps.cpp.inc"
      >();
}

/// Checks that the operands are M x K, K x N and M x N. `a` may hold only one
/// in `sparsity` of K, and `b` only one in `blocks` of N.
template <typename Op>
static LogicalResult verifyShapes(Op op, int64_t rowMultiple,
                                  int64_t sparsity = 1, int64_t blocks = 1) {
  ArrayRef<int64_t> a = cast<ShapedType>(op.getA().getType()).getShape();
  ArrayRef<int64_t> b = op.getB().getType().getShape();
  ArrayRef<int64_t> c = op.getAccumulator().getType().getShape();
  for (ArrayRef<int64_t> shape : {a, b, c})
    if (shape.size() != 2 || ShapedType::isDynamicShape(shape))
      return op.emitOpError("needs static operands of rank 2");
  if (a[1] * sparsity != b[0])
    return op.emitOpError() << "has a K of " << a[1] * sparsity
                            << " in `a`, but of " << b[0] << " in `b`";
  if (c[0] != a[0] || c[1] != b[1] * blocks)
    return op.emitOpError() << "needs an accumulator of " << a[0] << "x"
                            << b[1] * blocks << ", not " << c[0] << "x" << c[1];
  if (c[0] % rowMultiple)
    return op.emitOpError() << "needs an M that is a multiple of "
                            << rowMultiple << ", not " << c[0];
  return success();
}

/// Checks that integers add up in i32, and floats in a float.
template <typename Op> static LogicalResult verifySum(Op op) {
  Type input = getElementTypeOrSelf(op.getA());
  Type sum = getElementTypeOrSelf(op.getAccumulator());
  if (isa<IntegerType>(input) ? sum.isInteger(32) : isa<FloatType>(sum))
    return success();
  return op.emitOpError() << "cannot add up " << input << " in " << sum;
}

static bool isFloat8(Type type) {
  return isa<Float8E4M3FNType, Float8E5M2Type>(type);
}

static bool isNarrowFloat(Type type) {
  return isFloat8(type) || isa<Float4E2M1FNType, Float6E2M3FNType,
                               Float6E3M2FNType, B6x16P32Type, P2B6Type>(type);
}

/// Checks the element types for a tensor core, on which narrow floats may mix.
template <typename Op>
static LogicalResult verifyTypes(Op op, bool (*isNarrow)(Type)) {
  Type a = getElementTypeOrSelf(op.getA()), b = getElementTypeOrSelf(op.getB());
  Type sum = getElementTypeOrSelf(op.getAccumulator());
  if (a != b && !(isNarrow(a) && isNarrow(b)))
    return op.emitOpError() << "cannot multiply " << a << " by " << b;
  if (!isNarrow(a) && !a.isInteger(8) &&
      !isa<Float16Type, BFloat16Type, FloatTF32Type, Float32Type>(a))
    return op.emitOpError() << "cannot multiply elements of " << a;
  if (!sum.isF32() && !sum.isInteger(32) &&
      !(sum.isF16() && (a.isF16() || isNarrow(a))))
    return op.emitOpError() << "cannot add up " << a << " in " << sum;
  return verifySum(op);
}

LogicalResult WGMMAOp::verify() {
  return success(succeeded(verifyShapes(*this, 64)) &&
                 succeeded(verifyTypes(*this, isFloat8)));
}

LogicalResult MMAOp::verify() {
  return success(succeeded(verifyShapes(*this, 1)) &&
                 succeeded(verifySum(*this)));
}

LogicalResult TcGen05MMAOp::verify() {
  TypedValue<MemRefType> metadata = getASparseMetadata();
  if (failed(
          verifyShapes(*this, 32, metadata ? 2 : 1, getCollective() ? 2 : 1)) ||
      failed(verifyTypes(*this, isNarrowFloat)))
    return failure();
  if (!getAScale() != !getBScale())
    return emitOpError("needs both scales or neither");
  if (metadata &&
      (!metadata.getType().getElementType().isInteger(2) ||
       failed(verifyCompatibleShape(metadata.getType(), getA().getType()))))
    return emitOpError("needs metadata of i2, in the shape of `a`");
  return success();
}

} // namespace mosaic::mgpu
