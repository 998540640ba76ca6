// A crash after parsing is not blamed on the input, and names the pass that was running.

// RUN: not mosaic-opt %s --load-python-passes=%S/Inputs/passes.py --abort 2>&1 | FileCheck %s

// CHECK-NOT: malformed
// CHECK: error: internal error in the pass abort: the process crashed
// CHECK: note: unless a pass of your own is at fault

func.func @main() {
  return
}
