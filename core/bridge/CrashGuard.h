#ifndef MOSAIC_CORE_BRIDGE_CRASHGUARD_H
#define MOSAIC_CORE_BRIDGE_CRASHGUARD_H

#include "mlir/Pass/PassInstrumentation.h"

namespace mosaic {

/// Lets the report of a crash name the pass that was running. While the
/// instrumentation lives, a crash is not blamed on the input.
std::unique_ptr<mlir::PassInstrumentation> trackPassesForCrashes();

} // namespace mosaic

#endif // MOSAIC_CORE_BRIDGE_CRASHGUARD_H
