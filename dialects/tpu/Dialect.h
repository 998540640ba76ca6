// The tpu dialect, its types and its attributes. Each family of ops is declared
// where it is used, from its generated `*Ops.h.inc`.

#ifndef MOSAIC_DIALECTS_TPU_DIALECT_H
#define MOSAIC_DIALECTS_TPU_DIALECT_H

#include "dialects/common/Verification.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "dialects/tpu/Dialect.h.inc"
#include "dialects/tpu/Enums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/tpu/Attributes.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/tpu/Types.h.inc"

namespace mosaic::tpu {
using namespace mlir;

/// Reads an optional `<key = value, ...> {...}` into the attributes of an op.
ParseResult parseKeyValueList(OpAsmParser &parser, NamedAttrList &attributes,
                              StringRef opName);
/// Prints nothing: the classic dictionary before it has it all.
inline void printKeyValueList(OpAsmPrinter &, Operation *, DictionaryAttr,
                              StringRef) {}

void populateViewPatterns(RewritePatternSet &patterns);

} // namespace mosaic::tpu

#endif // MOSAIC_DIALECTS_TPU_DIALECT_H
