// The tt dialect and its types, with what the verifiers of all three of
// Triton's dialects share.

#ifndef MOSAIC_DIALECTS_TRITON_TT_DIALECT_H
#define MOSAIC_DIALECTS_TRITON_TT_DIALECT_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "dialects/triton/tt/Dialect.h.inc"
#include "dialects/triton/tt/Enums.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/triton/tt/Types.h.inc"

namespace mosaic::tt {
using namespace mlir;

/// Each returns a scalar or a tensor with the shape and encoding of its input.
Type pointeesOf(Type pointers);
Type maskOf(Type type);

bool haveOneLayout(Operation *op);
/// Returns the shape of a tensor, or none for a scalar.
ArrayRef<int64_t> shapeOf(Type type);

/// Checks `c + a @ b`, for matrices or batches of them.
LogicalResult verifyProduct(Operation *op, RankedTensorType a,
                            RankedTensorType b, RankedTensorType c);
LogicalResult verifyPermutation(Operation *op, ArrayRef<int32_t> order,
                                ArrayRef<int64_t> source,
                                ArrayRef<int64_t> result);
/// Checks a block that moves to or from a descriptor's array.
LogicalResult verifyBlock(Operation *op, DescriptorType descriptor,
                          size_t indexCount, RankedTensorType block);

/// What `tt` asks of encodings, which `ttg` defines.
struct EncodingInterface : DialectInterface::Base<EncodingInterface> {
  EncodingInterface(Dialect *dialect) : Base(dialect) {}
  virtual Attribute sliced(Attribute parent, int dim) const = 0;
  /// Returns 0 or 1 for an operand of a dot whose result has this encoding.
  virtual std::optional<int64_t> dotOperand(Attribute operand,
                                            Attribute result) const = 0;
};

} // namespace mosaic::tt

#endif // MOSAIC_DIALECTS_TRITON_TT_DIALECT_H
