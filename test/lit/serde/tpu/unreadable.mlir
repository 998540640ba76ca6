// RUN: mosaic-opt %s --split-input-file --mosaic-serde --verify-diagnostics

// expected-error @below {{the module has no stable_mosaic.version, so nothing says how to read it}}
module {
  "stable_mosaic.tpu.trace_stop"() : () -> ()
}

// -----

// expected-error @below {{the module has no stable_mosaic.version, so it is not serialized}}
module {
  func.func private @main()
}

// -----

// expected-error @below {{the module has version 21, but the newest that this mosaic-opt knows is 20}}
module attributes {stable_mosaic.version = 21 : i64} {}

// -----

// expected-error @below {{there is no version 0; the first is 1}}
module attributes {stable_mosaic.version = 0 : i64} {}

// -----

// expected-error @below {{stable_mosaic.version must be an i64, not "20"}}
module attributes {stable_mosaic.version = "20"} {}

// -----

module attributes {stable_mosaic.version = 20 : i64} {
  // expected-error @below {{'func.func' lacks the prefix 'stable_mosaic.' of a serialized op; the module may be deserialized already}}
  func.func private @main()
}

// -----

module attributes {stable_mosaic.version = 20 : i64} {
  "stable_mosaic.func.func"() ({
  ^bb0(%v: vector<8xf32>, %x: f32, %i: i32):
    // expected-error @below {{unknown op 'tpu.teleport'; a newer JAX may have written it}}
    "stable_mosaic.tpu.teleport"() : () -> ()
    "stable_mosaic.func.return"() : () -> ()
  }) {function_type = (vector<8xf32>, f32, i32) -> (), sym_name = "main"} : () -> ()
}

// -----

module attributes {stable_mosaic.version = 20 : i64} {
  "stable_mosaic.func.func"() ({
  ^bb0(%v: vector<8xf32>, %x: f32, %i: i32):
    // expected-error @below {{'tpu.reciprocal' cannot have approx = 1 : i32}}
    %0 = "stable_mosaic.tpu.reciprocal"(%v) {approx = 1 : i32} : (vector<8xf32>) -> vector<8xf32>
    "stable_mosaic.func.return"() : () -> ()
  }) {function_type = (vector<8xf32>, f32, i32) -> (), sym_name = "main"} : () -> ()
}

// -----

module attributes {stable_mosaic.version = 20 : i64} {
  "stable_mosaic.func.func"() ({
  ^bb0(%v: vector<8xf32>, %x: f32, %i: i32):
    // expected-error @below {{'arith.addf' with a rounding mode other than to_nearest_even does not exist in MLIR 22}}
    %0 = "stable_mosaic.arith.addf"(%x, %x) {roundingmode = 1 : i32} : (f32, f32) -> f32
    "stable_mosaic.func.return"() : () -> ()
  }) {function_type = (vector<8xf32>, f32, i32) -> (), sym_name = "main"} : () -> ()
}

// -----

module attributes {stable_mosaic.version = 20 : i64} {
  "stable_mosaic.func.func"() ({
  ^bb0(%v: vector<8xf32>, %x: f32, %i: i32):
    // expected-error @below {{'scf.parallel' with unsigned bounds does not exist in MLIR 22}}
    "stable_mosaic.scf.parallel"() {unsignedCmp} : () -> ()
    "stable_mosaic.func.return"() : () -> ()
  }) {function_type = (vector<8xf32>, f32, i32) -> (), sym_name = "main"} : () -> ()
}

// -----

module attributes {stable_mosaic.version = 1 : i64} {
  "stable_mosaic.func.func"() ({
  ^bb0(%sem: memref<!tpu.semaphore>, %n: i32, %id: i32):
    // expected-error @below {{'tpu.sem_signal' is malformed: at version 1 it must have 2 or 3 operands}}
    "stable_mosaic.tpu.sem_signal"(%sem, %n, %id, %id) : (memref<!tpu.semaphore>, i32, i32, i32) -> ()
    "stable_mosaic.func.return"() : () -> ()
  }) {function_type = (memref<!tpu.semaphore>, i32, i32) -> (), sym_name = "main"} : () -> ()
}

// -----

module attributes {stable_mosaic.version = 5 : i64} {
  "stable_mosaic.func.func"() ({
  ^bb0(%sem: memref<!tpu.semaphore>, %n: i32, %id: i32):
    // expected-error @below {{at version 5 it must have 4 operand segments}}
    "stable_mosaic.tpu.sem_signal"(%sem, %n, %id) {operandSegmentSizes = array<i32: 1, 1, 0, 0, 1>} : (memref<!tpu.semaphore>, i32, i32) -> ()
    "stable_mosaic.func.return"() : () -> ()
  }) {function_type = (memref<!tpu.semaphore>, i32, i32) -> (), sym_name = "main"} : () -> ()
}

// -----

module attributes {stable_mosaic.version = 5 : i64} {
  "stable_mosaic.func.func"() ({
  ^bb0(%sem: memref<!tpu.semaphore>, %n: i32, %id: i32):
    // expected-error @below {{it must have segments that add up to its 3 operands}}
    "stable_mosaic.tpu.sem_signal"(%sem, %n, %id) {operandSegmentSizes = array<i32: 1, 1, 0, 0>} : (memref<!tpu.semaphore>, i32, i32) -> ()
    "stable_mosaic.func.return"() : () -> ()
  }) {function_type = (memref<!tpu.semaphore>, i32, i32) -> (), sym_name = "main"} : () -> ()
}

// -----

module attributes {stable_mosaic.version = 4 : i64} {
  "stable_mosaic.func.func"() ({
  ^bb0(%v: vector<8xf32>, %x: f32, %i: i32):
    // expected-error @below {{it must have the IntegerAttr 'dimension'}}
    %0 = "stable_mosaic.tpu.dynamic_gather"(%v, %v) : (vector<8xf32>, vector<8xf32>) -> vector<8xf32>
    "stable_mosaic.func.return"() : () -> ()
  }) {function_type = (vector<8xf32>, f32, i32) -> (), sym_name = "main"} : () -> ()
}

// -----

module attributes {stable_mosaic.version = 2 : i64} {
  "stable_mosaic.func.func"() ({
  ^bb0(%v: vector<8xf32>, %x: f32, %i: i32):
    // expected-error @below {{it must have a result 2000000000 times as long as its operand}}
    %0 = "stable_mosaic.tpu.repeat"(%v) {dimension = 0 : i32, times = 2000000000 : i32} : (vector<8xf32>) -> vector<8xf32>
    "stable_mosaic.func.return"() : () -> ()
  }) {function_type = (vector<8xf32>, f32, i32) -> (), sym_name = "main"} : () -> ()
}
