#ifndef MOSAIC_DIALECTS_REGISTRATION_H
#define MOSAIC_DIALECTS_REGISTRATION_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace mosaic {

/// Adds our dialects, and the upstream ones that kernels use.
void registerAllDialects(mlir::DialectRegistry &registry);

} // namespace mosaic

#endif // MOSAIC_DIALECTS_REGISTRATION_H
