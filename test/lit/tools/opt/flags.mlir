// The flags of mlir-opt work, with Python passes too.

// RUN: mosaic-opt --show-dialects | FileCheck %s --check-prefix=DIALECTS
// DIALECTS: arith,builtin,cf,func,gpu,llvm,math,memref,mosaic_gpu,nvvm,rocdl,scf,stable_mosaic,stable_mosaic_gpu,tpu,tt,ttg,ttng,ub,vector

// RUN: mosaic-opt --help | FileCheck %s --check-prefix=HELP
// HELP: --mosaic-serde {{.*}} Read a serialized module
// HELP: --target-version=<int> {{.*}} The wire version to write

// RUN: mosaic-opt %s --pass-pipeline='builtin.module(func.func(sccp,cse),strip-debuginfo)' --emit-bytecode \
// RUN:   | mosaic-opt | FileCheck %s
// CHECK: %[[FOUR:.*]] = arith.constant 4
// CHECK: tpu.delay %[[FOUR]]

// RUN: mosaic-opt %s --cse --mosaic-serde=serialize --mlir-print-ir-after-all --mlir-timing -o /dev/null 2>&1 \
// RUN:   | FileCheck %s --check-prefix=TRACE
// TRACE: IR Dump After CSE
// TRACE: IR Dump After mosaic-serde
// TRACE: Execution time report
// TRACE: mosaic-serde

// RUN: not mosaic-opt %s --mosaic-serde=keep-version-attr=false --mlir-pass-pipeline-crash-reproducer=%t.repro
// RUN: FileCheck %s --input-file=%t.repro --check-prefix=REPRODUCER
// RUN: not mosaic-opt %t.repro --run-reproducer 2>&1 | FileCheck %s --check-prefix=REPRODUCED
// REPRODUCER: pipeline: "builtin.module(mosaic-serde{keep-version-attr=false
// REPRODUCED: error: the module has no stable_mosaic.version

func.func @main() {
  %two = arith.constant 2 : i32
  %four = arith.addi %two, %two : i32
  tpu.delay %four
  return
}
