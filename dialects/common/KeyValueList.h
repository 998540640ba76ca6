// The `<key = value>` list in which JAX 0.12.1 prints inherent attributes.
//
// Its values carry no types: `1` may be i32, i64 or si32, and `bf16` a type or
// a precision. So each value is read as every attribute that it could be, and
// the op's own constraint picks one.

#ifndef MOSAIC_DIALECTS_COMMON_KEYVALUELIST_H
#define MOSAIC_DIALECTS_COMMON_KEYVALUELIST_H

#include "mlir/IR/OpImplementation.h"

namespace mosaic {

/// The attributes that one printed value could stand for.
using Readings = llvm::SmallVector<mlir::Attribute>;

/// How a dialect's own attributes are printed in such a list, if not in full.
/// Both may be null.
struct DialectValues {
  /// Reads a value that starts with `<`. Returns null after an error.
  mlir::Attribute (*parseBracketed)(mlir::AsmParser &, mlir::OperationName);
  /// Adds each of the dialect's enum attributes that has a case of this name.
  void (*addEnums)(llvm::StringRef word, mlir::MLIRContext *, Readings &);
};

/// Reads an optional `<key = value, ...> {...}` into the attributes of an op.
mlir::ParseResult parseKeyValueList(mlir::OpAsmParser &parser,
                                    mlir::NamedAttrList &attributes,
                                    llvm::StringRef opName,
                                    const DialectValues &values);

} // namespace mosaic

#endif // MOSAIC_DIALECTS_COMMON_KEYVALUELIST_H
