// Functions, loops and branches whose types disagree.

// RUN: mosaic-opt %s --split-input-file --verify-diagnostics

tt.func @odd_size(%s: f32) {
  // expected-error @below {{gives 'tensor<3xf32>', but a tensor has a power of two of elements, up to 2^20}}
  %x = tt.splat %s : f32 -> tensor<3xf32>
  tt.return
}

// -----

tt.func @wrong_return() -> f32 {
  // expected-error @below {{must give the results that its function declares}}
  tt.return
}

// -----

tt.func @no_callee() {
  // expected-error @below {{calls @missing, which is no tt.func}}
  tt.call @missing() : () -> ()
  tt.return
}

// -----

tt.func @wrong_call(%s: f32) {
  // expected-error @below {{must have its callee's type, '(f32) -> ()'}}
  tt.call @wrong_call() : () -> ()
  tt.return
}

// -----

tt.func @print_flags(%s: f32) {
  // expected-error @below {{needs a flag in `isSigned` for each value}}
  tt.print "x" {hex = false, isSigned = array<i32>} : %s : f32
  tt.return
}

// -----

// expected-note @below {{prior use here}}
tt.func @mixed_bounds(%narrow: i32, %wide: i64) {
  // expected-error @below {{use of value '%wide' expects different type than prior uses: 'i32' vs 'i64'}}
  scf.for %i = %narrow to %wide step %narrow : i32 {
  }
  tt.return
}

// -----

tt.func @mixed_branches(%flag: i1, %narrow: i32, %wide: i64) {
  // expected-error @below {{along control flow edge from Operation scf.yield to parent: successor operand type #0 'i64' should match successor input type #0 'i32'}}
  %r = scf.if %flag -> i32 {
    scf.yield %narrow : i32
  } else {
    // expected-note @below {{region branch point}}
    scf.yield %wide : i64
  }
  tt.return
}

// -----

tt.func @mixed_for(%narrow: i32, %wide: i64) {
  // expected-error @below {{0-th region iter_arg and 0-th yielded value have different type: 'i32' != 'i64'}}
  %r = scf.for %i = %narrow to %narrow step %narrow iter_args(%x = %narrow) -> i32 : i32 {
    scf.yield %wide : i64
  }
  tt.return
}

// -----

tt.func @mixed_while(%flag: i1, %narrow: i32, %wide: i64) {
  // expected-error @below {{along control flow edge from Operation scf.yield to Region #0: successor operand type #0 'i64' should match successor input type #0 'i32'}}
  scf.while (%x = %narrow) : (i32) -> () {
    scf.condition(%flag)
  } do {
    // expected-note @below {{region branch point}}
    scf.yield %wide : i64
  }
  tt.return
}
