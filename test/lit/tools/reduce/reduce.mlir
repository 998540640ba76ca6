// A loop and a branch around an access that is out of bounds at the last step.

// RUN: mosaic-reduce %s --finding bounds -o %t.mlir 2>&1 | FileCheck %s --check-prefix=SAID
// SAID: 16 ops; keeping: bounds at vector.load
// SAID: {{.*}}.mlir has 11 of 16 ops after {{[0-9]+}} tries
// RUN: not mosaic-run %t.mlir --random 0 2>&1 | FileCheck %s --check-prefix=STILL
// STILL: reduce.mlir:{{.*}}: error: 'vector.load' {{.*}} [bounds]
// RUN: mosaic-opt %t.mlir | FileCheck %s --check-prefix=SMALL
// SMALL-NOT: {{scf.if|math}}
// SMALL: vector.load
// SMALL-NOT: {{scf.if|math}}

// A command fails in the same way if its status and its message stay.
// RUN: mosaic-reduce %s -o %t.mlir --test 'if grep -q math.exp {}; then echo "error: an exp"; fi; exit 3'
// RUN: mosaic-opt %t.mlir | FileCheck %s --check-prefix=EXP
// EXP-NOT: {{scf|math.log}}
// EXP: math.exp
// EXP-NOT: {{scf|math.log}}

// RUN: sed 's/constant 3 :/constant 2 :/' %s > %t.right.mlir
// RUN: mosaic-reduce %t.right.mlir --load-python-passes %S/Inputs/wrong_base.py \
// RUN:   --miscompile 'func.func(wrong-base)' --save-args %t.npz -o %t.mlir
// RUN: mosaic-opt %t.mlir | FileCheck %s --check-prefix=EXP
// RUN: not mosaic-opt %t.mlir --load-python-passes=%S/Inputs/wrong_base.py --wrong-base \
// RUN:   --verify-by-execution --verify-args=%t.npz 2>&1 | FileCheck %s --check-prefix=WRONG
// WRONG: error: the pass wrong-base changes a result

// DEFINE: %{fails} = not mosaic-reduce -o %t.mlir 2>>%t.log
// RUN: rm -f %t.log && cp %t.mlir %t.kept && %{fails} %s
// BAD: Give one of --test, --finding and --miscompile
// RUN: %{fails} %s --test false --args %t.npz
// BAD: With --test, the command gives the operands itself
// RUN: %{fails} %s --test true
// BAD: reduce.mlir: error: it does not fail in that way, so there is nothing to keep
// RUN: %{fails} %s --test no-such-command
// BAD: --test: error: {{.*}}no-such-command{{.*}}not found
// RUN: %{fails} %s --miscompile cse
// BAD: error: 'vector.load' {{.*}} [bounds]
// RUN: %{fails} %t.right.mlir --miscompile no-such-pass
// BAD: error: {{.*}}no-such-pass
// RUN: not mosaic-reduce %s --finding bounds -o %t.missing/small.mlir 2>>%t.log
// BAD: small.mlir: error:
// BAD-NOT: tries
// RUN: FileCheck %s --check-prefix=BAD < %t.log
// RUN: cmp %t.mlir %t.kept

func.func @main(%in: memref<16x128xf32>, %out: memref<8x128xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %end = arith.constant 3 : index
  scf.for %i = %c0 to %end step %c1 {
    %is_late = arith.cmpi sge, %i, %c1 : index
    scf.if %is_late {
      %row = arith.muli %i, %c8 : index
      %x = vector.load %in[%row, %c0] : memref<16x128xf32>, vector<8x128xf32>
      %y = math.exp %x : vector<8x128xf32>
      %z = math.log %y : vector<8x128xf32>
      vector.store %z, %out[%c0, %c0] : memref<8x128xf32>, vector<8x128xf32>
    }
  }
  return
}
