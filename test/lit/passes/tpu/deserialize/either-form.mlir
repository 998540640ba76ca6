// RUN: mosaic-opt %s --tpu-deserialize --split-input-file --verify-diagnostics | FileCheck %s

// CHECK: func.func @serialized()
module attributes {stable_mosaic.version = 9 : i64} {
  "stable_mosaic.func.func"() ({
    "stable_mosaic.func.return"() : () -> ()
  }) {function_type = () -> (), sym_name = "serialized"} : () -> ()
}

// -----

// Deserializing leaves the version on the module, so that does not tell the two apart.
// CHECK: func.func @deserialized()
module attributes {stable_mosaic.version = 9 : i64} {
  func.func @deserialized() {
    return
  }
}

// -----

// expected-error @below {{the module has no stable_mosaic.version, so nothing says how to read it}}
module {
  "stable_mosaic.func.func"() ({
    "stable_mosaic.func.return"() : () -> ()
  }) {function_type = () -> (), sym_name = "unversioned"} : () -> ()
}
