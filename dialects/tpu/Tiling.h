// The layouts that views give to tiled memory. Verifiers check results against
// them, and canonicalization builds results from them.

#ifndef MOSAIC_DIALECTS_TPU_TILING_H
#define MOSAIC_DIALECTS_TPU_TILING_H

#include "dialects/tpu/Dialect.h"

namespace mosaic::tpu {

/// Reports why there is no such view.
using ErrorFn = function_ref<InFlightDiagnostic()>;

/// The first-level tile, with a 1 for each untiled dimension.
SmallVector<int64_t> firstTile(MemRefType type);

/// The dimensions that must go to leave `shape`. Sizes pair up from the last.
FailureOr<SmallVector<int64_t>>
squeezedDims(ArrayRef<int64_t> source, ArrayRef<int64_t> shape, ErrorFn error);

FailureOr<MemRefType> squeezedType(MemRefType source, ArrayRef<int64_t> shape,
                                   ErrorFn error);
FailureOr<MemRefType> reshapedType(MemRefType source, ArrayRef<int64_t> shape,
                                   ErrorFn error);
FailureOr<MemRefType> bitcastType(MemRefType source, Type element,
                                  ErrorFn error);

} // namespace mosaic::tpu

#endif // MOSAIC_DIALECTS_TPU_TILING_H
