// DEFINE: %{opt} = mosaic-opt %s --load-python-passes=%S/Inputs/passes.py

// RUN: %{opt} --show-options='size=3' | FileCheck %s
// CHECK-COUNT-2: ShowOptions(size=3, loud=False, scale=1.5, side='left', axes=(0,), limit=None, label='')

// RUN: %{opt} --pass-pipeline='builtin.module(func.func(show-options{size=-1 loud scale=2 side=right axes=1,2 limit=0 label="a b"}))' \
// RUN:   | FileCheck %s --check-prefix=GIVEN
// GIVEN-COUNT-2: ShowOptions(size=-1, loud=True, scale=2.0, side='right', axes=(1, 2), limit=0, label='a b')

// RUN: %{opt} --help | FileCheck %s --check-prefix=HELP
// HELP: --show-options {{.*}} Store the options on each function.
// HELP: --axes=<int,...>
// HELP: --loud[=<bool>] {{.*}} A flag
// HELP: --side=<left|right>

// RUN: not %{opt} --show-options 2>&1 | FileCheck %s --check-prefix=REQUIRED
// REQUIRED: error: show-options needs the option size=<int>
// RUN: not %{opt} --show-options='size=1 side=up' 2>&1 | FileCheck %s --check-prefix=TYPED
// TYPED: error: show-options option side takes <left|right>, not 'up'

// RUN: %{opt} --refuse --split-input-file --verify-diagnostics

// RUN: not %{opt} --crash 2>&1 | FileCheck %s --check-prefix=CRASH
// CRASH: error: pass crash raised ZeroDivisionError
// CRASH: passes.py:{{[0-9]+}}:1: note: run

// RUN: not %{opt} --load-python-passes %S/Inputs/passes.py 2>&1 | FileCheck %s --check-prefix=TWICE
// TWICE: passes.py:8: error: cannot load passes: ValueError: there already is a pass named show-options

// RUN: mosaic-opt %examples/softmax.mlirbc --load-python-passes=%examples/count_ops.py --mosaic-serde \
// RUN:   --count-ops=dialect=math | FileCheck %s --check-prefix=EXAMPLE
// EXAMPLE: // softmax has 1 math ops

// expected-note @below {{in here}}
func.func @first() {
  // expected-error @below {{not like this}}
  return
}

// -----

// expected-note @below {{in here}}
func.func @second() {
  // expected-error @below {{not like this}}
  return
}
