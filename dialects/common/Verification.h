// Checks that the verifiers of any of our dialects may use.

#ifndef MOSAIC_DIALECTS_COMMON_VERIFICATION_H
#define MOSAIC_DIALECTS_COMMON_VERIFICATION_H

#include "mlir/IR/OpDefinition.h"

namespace mosaic {

/// For code that reports errors, when the caller only asks whether it would.
inline auto silently(mlir::MLIRContext *context) {
  return [context] {
    mlir::InFlightDiagnostic error =
        mlir::emitError(mlir::UnknownLoc::get(context));
    error.abandon();
    return error;
  };
}

/// The trait of an op whose operand segments at these positions each hold
/// exactly one operand.
template <unsigned... positions> struct RequiredSegments {
  template <typename Op> struct Impl : mlir::OpTrait::TraitBase<Op, Impl> {
    static mlir::LogicalResult verifyTrait(mlir::Operation *op) {
      for (unsigned position : {positions...})
        if (llvm::cast<Op>(op).getODSOperandIndexAndLength(position).second !=
            1)
          return op->emitOpError()
                 << "needs exactly one operand in segment " << position;
      return mlir::success();
    }
  };
};

} // namespace mosaic

#endif // MOSAIC_DIALECTS_COMMON_VERIFICATION_H
