// The mosaic_gpu dialect, its types and its attributes. Each family of ops is
// declared where it is used, from its generated `*Ops.h.inc`.

#ifndef MOSAIC_DIALECTS_GPU_DIALECT_H
#define MOSAIC_DIALECTS_GPU_DIALECT_H

#include "dialects/common/Verification.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "dialects/gpu/Dialect.h.inc"
#include "dialects/gpu/Enums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/gpu/Attributes.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/gpu/Types.h.inc"

namespace mosaic::mgpu {
using namespace mlir;

// Each says whether a type is a memref, or a pointer, in that memory.
bool isGlobal(Type type);
bool isShared(Type type);
bool isTensor(Type type);
bool isInCluster(Type type);
bool isSharedPointer(Type type);

/// Reads an optional `<key = value, ...> {...}` into the attributes of an op.
ParseResult parseKeyValueList(OpAsmParser &parser, NamedAttrList &attributes,
                              StringRef opName);
/// Prints nothing: the classic dictionary before it has it all.
inline void printKeyValueList(OpAsmPrinter &, Operation *, DictionaryAttr,
                              StringRef) {}

} // namespace mosaic::mgpu

#endif // MOSAIC_DIALECTS_GPU_DIALECT_H
