// The ttng dialect, its attributes, and the parts of its ops' syntax that ODS
// cannot state.

#ifndef MOSAIC_DIALECTS_TRITON_TTNG_DIALECT_H
#define MOSAIC_DIALECTS_TRITON_TTNG_DIALECT_H

#include "dialects/triton/ttg/Dialect.h"

#include "dialects/triton/ttng/Dialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/triton/ttng/Attributes.h.inc"

namespace mosaic::ttng {
using namespace mlir;

using Unresolved = OpAsmParser::UnresolvedOperand;

/// `[%earlier]` or `[]` after a buffer says that the op also gives a token.
ParseResult parseToken(OpAsmParser &parser, std::optional<Unresolved> &earlier,
                       Type &token);
void printToken(OpAsmPrinter &printer, Operation *, Value earlier, Type token);

/// Any number of `, %barrier[%predicate]`.
ParseResult parseBarriers(OpAsmParser &parser,
                          SmallVectorImpl<Unresolved> &barriers,
                          SmallVectorImpl<Unresolved> &predicates);
void printBarriers(OpAsmPrinter &printer, Operation *, OperandRange barriers,
                   OperandRange predicates);

} // namespace mosaic::ttng

#endif // MOSAIC_DIALECTS_TRITON_TTNG_DIALECT_H
