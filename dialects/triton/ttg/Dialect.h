// The ttg dialect, its encodings and its types.

#ifndef MOSAIC_DIALECTS_TRITON_TTG_DIALECT_H
#define MOSAIC_DIALECTS_TRITON_TTG_DIALECT_H

#include "dialects/triton/tt/Dialect.h"

#include "dialects/triton/ttg/Dialect.h.inc"
#include "dialects/triton/ttg/Enums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/triton/ttg/Attributes.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/triton/ttg/Types.h.inc"

namespace mosaic::ttg {
using namespace mlir;

using ErrorStart = function_ref<InFlightDiagnostic()>;

bool isDistributed(Attribute encoding);
bool isShared(Attribute encoding);
/// Returns the dimensions that an encoding is for, if it says.
std::optional<int64_t> rankOf(Attribute encoding);
/// Returns a number among the fields of an encoding, or 0 if it has none.
int64_t numberIn(DictionaryAttr fields, StringRef key);
SmallVector<int64_t> numbersIn(DictionaryAttr fields, StringRef key);

/// Checks a tensor's encoding against its shape and the module's threads.
LogicalResult verifyTensor(ErrorStart error, RankedTensorType tensor,
                           int64_t lanes, int64_t warps);

} // namespace mosaic::ttg

#endif // MOSAIC_DIALECTS_TRITON_TTG_DIALECT_H
