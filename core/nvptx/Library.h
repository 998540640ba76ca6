// The code generator for NVIDIA's GPUs, which passes/gpu/nvptx.py loads on
// first use.
//
// It has a copy of MLIR and LLVM of its own, so a module crosses as bytecode.
// Only the C functions of Library.cpp leave it.

#ifndef MOSAIC_CORE_NVPTX_LIBRARY_H
#define MOSAIC_CORE_NVPTX_LIBRARY_H

#include "mlir/IR/BuiltinOps.h"

#include <string>

namespace mosaic::nvptx {

/// Adds the dialects of a kernel, and all that converts and translates them.
void registerDialects(mlir::DialectRegistry &registry);

/// Registers the passes that a pipeline may name.
void registerPasses();

/// What LLVM needs to know to write PTX.
struct Machine {
  /// The name of the architecture, such as `sm_90a`.
  std::string architecture;
  /// LLVM's features, such as `+ptx88`.
  std::string features;
  /// The path of NVIDIA's math library. It is empty if none of that is called.
  std::string libdevice;
};

/// Returns the names of the architectures that LLVM knows, a line for each.
std::string listArchitectures();

/// Translates, optimizes and compiles an op that holds `llvm.func`s. On a
/// failure, it has emitted an error.
mlir::FailureOr<std::string> emitPTX(mlir::Operation *module,
                                     const Machine &machine);

} // namespace mosaic::nvptx

#endif // MOSAIC_CORE_NVPTX_LIBRARY_H
