// REQUIRES: jax

// RUN: mosaic-run %s --program --platform=1 --random 0 --print | FileCheck %s --check-prefix=SECOND
// SECOND:      out0: 2 int32
// SECOND-NEXT: [20, 20]

// RUN: not mosaic-run %s --program --random 0 2>&1 | FileCheck %s --check-prefix=CHOOSE
// CHOOSE: programs.mlir: error: choose one of the program's platforms with --platform
// RUN: not mosaic-run %s --program --platform=tpu --random 0 2>&1 | FileCheck %s --check-prefix=UNNAMED
// UNNAMED: error: a module does not name its platforms; give its place {{.*}} from 0 to 1
// RUN: not mosaic-run %s --program --platform=0 --random 0 2>&1 | FileCheck %s --check-prefix=FOREIGN
// FOREIGN: error: we cannot run the custom call closed_solver
// RUN: not mosaic-run %s --program --platform=1 2>&1 | FileCheck %s --check-prefix=MISSING
// MISSING: error: the arguments lack in0 (tensor<2xi32>); give them with --args

// RUN: not mosaic-run %kernels/hosts/two_calls.jax-0.4.38.jaxexport --program --platform=rocm 2>&1 | FileCheck %s --check-prefix=OTHER
// OTHER: error: the program is not for 'rocm'; its platforms are: tpu
// RUN: not mosaic-run %examples/softmax.mlirbc --program 2>&1 | FileCheck %s --check-prefix=KERNEL
// KERNEL: error: this needs a jax.export artifact or a StableHLO module, and not
// RUN: sed 's/@main/@other/' %s | not mosaic-run - --program 2>&1 | FileCheck %s --check-prefix=NO-MAIN
// NO-MAIN: <stdin>: error: the program has no function named main
// RUN: sed 's/stablehlo.constant/stablehlo.constan/' %s | not mosaic-run - --program 2>&1 | FileCheck %s --check-prefix=SYNTAX
// SYNTAX: <stdin>:{{[0-9]+:[0-9]+}}: error: custom op 'stablehlo.constan' is unknown

// RUN: not mosaic-run %s --platform=1 2>&1 | FileCheck %s --check-prefix=NO-PROGRAM
// NO-PROGRAM: --platform is for --program
// RUN: not mosaic-run %s --program --devices=2 2>&1 | FileCheck %s --check-prefix=ONE-KERNEL
// ONE-KERNEL: are for one kernel, and not for --program

module {
  func.func public @main(%platform: tensor<i32> {jax.global_constant = "_platform_index"}, %x: tensor<2xi32>) -> tensor<2xi32> {
    %result = "stablehlo.case"(%platform) ({
      %solved = stablehlo.custom_call @closed_solver(%x) : (tensor<2xi32>) -> tensor<2xi32>
      stablehlo.return %solved : tensor<2xi32>
    }, {
      %twenty = stablehlo.constant dense<20> : tensor<2xi32>
      stablehlo.return %twenty : tensor<2xi32>
    }) : (tensor<i32>) -> tensor<2xi32>
    return %result : tensor<2xi32>
  }
}
