#ifndef MOSAIC_DIALECTS_REGISTRATION_H
#define MOSAIC_DIALECTS_REGISTRATION_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace mosaic {

/// Adds our dialects, and the upstream ones that kernels use.
void registerAllDialects(mlir::DialectRegistry &registry);

/// Adds those that every pass may build ops of. The others are for GPUs, are
/// slow to load, and come with the input that has them.
void registerCommonDialects(mlir::DialectRegistry &registry);

} // namespace mosaic

#endif // MOSAIC_DIALECTS_REGISTRATION_H
