// DEFINE: %{run} = mosaic-run %s --random 0

// The run stops at the first finding, which is shown with its kind and its callers.
// RUN: not %{run} 2>&1 | FileCheck %s --check-prefix=FIRST
// FIRST: lib/helper.py:7:1: error: 'memref.store' accesses {{.*}} [bounds]
// FIRST-NEXT: kernel.py:20:1: note: called from
// FIRST-NOT: error

// A finding in a loop counts once. The op with no location is reported at its neighbour's.
// RUN: not %{run} --keep-going 2>&1 | FileCheck %s --check-prefix=ALL
// ALL: helper.py:7:1: error: {{.*}} [bounds]
// ALL-NOT: [bounds]
// ALL: kernel.py:30:1: error: 'memref.store' stores undefined data that reaches out0{{.*}} [undefined-output]

// RUN: %{run} --allow bounds@helper.py:7 --allow undefined-output 2>&1 | FileCheck %s --check-prefix=ALLOWED
// RUN: %{run} --allow bounds@kernel.py:20 --allow undefined-output 2>&1 | FileCheck %s --check-prefix=ALLOWED
// ALLOWED: helper.py:7:1: warning: {{.*}} [bounds]
// ALLOWED: out0: 4 int32
// RUN: not %{run} --allow bounds@helper.py:8 2>&1 | FileCheck %s --check-prefix=FIRST
// RUN: not %{run} --allow race 2>&1 | FileCheck %s --check-prefix=FIRST

// RUN: not %{run} --allow speed 2>&1 | FileCheck %s --check-prefix=KIND
// KIND: --allow: error: there is no kind 'speed'; there are: race, deadlock, bounds,
// RUN: not %{run} --allow race@helper.py 2>&1 | FileCheck %s --check-prefix=FORM
// FORM: --allow: error: give KIND or KIND@FILE:LINE, not 'race@helper.py'

// RUN: not %{run} --json --allow bounds 2>/dev/null | FileCheck %s --check-prefix=JSON
// JSON: "schema": 1
// JSON: "kind": "bounds"
// JSON-NEXT: "severity": "warning"
// JSON: "op": "memref.store"
// JSON: "file": "lib/helper.py"
// JSON: "file": "kernel.py"
// JSON: "kind": "undefined-output"
// JSON-NEXT: "severity": "error"
// RUN: not %{run} --json --print 2>&1 | FileCheck %s --check-prefix=BOTH
// BOTH: error: Give --print or --json, not both

// RUN: not %{run} --alias out0 2>&1 | FileCheck %s --check-prefix=PAIR
// PAIR: --alias: error: give a pair such as in1=out0, not 'out0'
// RUN: not %{run} --alias in0=out0 --alias in1=out0 2>&1 | FileCheck %s --check-prefix=TWICE
// TWICE: --alias: error: in1=out0 conflicts with in0=out0
// RUN: not %{run} --undefined x 2>&1 | FileCheck %s --check-prefix=NAME
// NAME: --undefined: error: give an operand such as in2, not 'x'
// RUN: not %{run} --undefined in7 2>&1 | FileCheck %s --check-prefix=ABSENT
// ABSENT: error: {{.*}}in7

!ref = memref<4xi32, #tpu.memory_space<smem>>

func.func @main(%out: !ref, %scratch: !ref) attributes {scratch_operands = 1} {
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %one = arith.constant 1 : i32
  scf.for %i = %c1 to %c8 step %c1 {
    memref.store %one, %out[%i] : !ref loc(callsite("lib/helper.py":7:1 at "kernel.py":20:1))
  }
  %garbage = memref.load %scratch[%c1] : !ref loc("kernel.py":30:1)
  memref.store %garbage, %out[%c1] : !ref loc(unknown)
  return loc(unknown)
}
