// What mosaic-run tells of values. Each step scales 8 numbers, and leaves out those past the sixth.

// RUN: mosaic-run %s --random 0 --save-args %t.npz -o %t.want.npz

// RUN: mosaic-run %s --args %t.npz --why 'out0[9]' | FileCheck %s --check-prefix=WHY
// WHY: out0[9] is {{[0-9]+}}
// WHY-NEXT: It comes from these lines:
// WHY: debugging.mlir:{{[0-9]+}} %x = vector.load
// WHY: debugging.mlir:{{[0-9]+}} %scaled = arith.muli
// WHY: debugging.mlir:{{[0-9]+}} vector.store
// WHY-NEXT: /kernel.py:7
// WHY-NEXT: It comes from these inputs:
// WHY-NEXT: in0[9]
// The file of the store comes first, however the paths sort.
// RUN: sed 's|"/src/|"/0/|' %s > %t.debugging.mlir
// RUN: mosaic-run %t.debugging.mlir --args %t.npz --why 'out0[9]' | FileCheck %s --check-prefix=WHY
// RUN: mosaic-run %s --args %t.npz --why 'out0[15]' | FileCheck %s --check-prefix=MASKED
// MASKED: out0[15] is 0
// MASKED-NOT: arith.muli
// MASKED: It comes from no inputs.

// RUN: sed 's/dense<3>/dense<100>/' %s > %t.large.mlir
// RUN: not mosaic-run %s --args %t.npz --compare %t.large.mlir 2>&1 | FileCheck %s --check-prefix=TWO
// TWO: large.mlir: error: out0 differs
// TWO: large.mlir:[[STORE:[0-9]+]]:3: note: 'vector.store' is the first store that diverges, in {{.*}}, at grid step (0)
// TWO-NEXT: debugging.mlir:[[STORE]]:3: note: 'vector.store' has {{[0-9]+}} there
// TWO-NEXT: large.mlir:{{.*}}: note: 'arith.muli' makes the first narrow integer overflow at ({{.}}), from {{.}} and 100, which does not fit a signed i8
// RUN: not mosaic-run %t.large.mlir --args %t.npz --expect %t.want.npz 2>&1 | FileCheck %s --check-prefix=ONE
// ONE: note: 'arith.muli' makes the first narrow integer overflow

// DEFINE: %{fails} = not mosaic-run %s --args %t.npz 2>>%t.log
// RUN: rm -f %t.log && %{fails} --why out0
// BAD: --why: error: 'out0' is no element; write one as in out0[3,17]
// RUN: %{fails} --why 'out1[0]'
// BAD: --why: error: the kernel has no out1
// RUN: %{fails} --why 'out0[16]'
// BAD: --why: error: out0 has the shape 16, with no out0[16]
// RUN: not mosaic-run %s --random 0 --devices 2 --why 'out0[0,0]' 2>>%t.log
// BAD: --why: error: it follows an element on one device, with no --devices
// RUN: %{fails} --watch debugging.mlir
// BAD: --watch: error: 'debugging.mlir' is no line; write one as in kernel.py:12
// RUN: %{fails} --watch-step 1
// BAD: --watch-step and --watch-save are for --watch
// RUN: %{fails} --watch a.py:1 --program
// BAD: --watch and --why are for one simulated kernel
// RUN: mosaic-run %s --args %t.npz --watch kernel.py:1 --watch kernel.py:7 --watch-step 2 2>>%t.log
// BAD: --watch: warning: kernel.py:1 has no op in this kernel
// BAD: --watch: warning: kernel.py:7 stores nothing, and gives no other line a value, at these steps
// RUN: FileCheck %s --check-prefix=BAD < %t.log

// RUN: mosaic-run %s --args %t.npz --watch kernel.py:7 --watch-step 1 | FileCheck %s --check-prefix=WATCH
// WATCH: kernel.py:7: 'arith.cmpi' gives 8 bool, at grid step (1)
// WATCH-NEXT: [True, True, True, True, True, True, False, False]
// WATCH-NOT: gives

func.func @main(%step: i32, %in: memref<8xi8>, %out: memref<8xi8>) attributes {
    iteration_bounds = array<i64: 2>,
    window_params = [{transform_indices = @block}, {transform_indices = @block}]} {
  %c0 = arith.constant 0 : index
  %zeros = arith.constant dense<0> : vector<8xi8>
  %factor = arith.constant dense<3> : vector<8xi8>
  %six = arith.constant dense<6> : vector<8xi32>
  %x = vector.load %in[%c0] : memref<8xi8>, vector<8xi8>
  %scaled = arith.muli %x, %factor : vector<8xi8>
  %places = tpu.iota {dimensions = array<i32: 0>} : vector<8xi32> loc("/src/kernel.py":7:1)
  %is_used = arith.cmpi slt, %places, %six : vector<8xi32> loc("/src/kernel.py":7:9)
  %kept = arith.select %is_used, %scaled, %zeros : vector<8xi1>, vector<8xi8>
  vector.store %kept, %out[%c0] : memref<8xi8>, vector<8xi8>
  return
}
func.func @block(%step: i32) -> i32 {
  return %step : i32
}
