// Encodings, by themselves and on the tensors of a module.

// RUN: mosaic-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{this encoding needs `sizePerThread`}}
#bad = #ttg.blocked<{order = [0]}>

// -----

// expected-error @below {{this encoding has no "size"}}
#bad = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [1, 32], warpsPerCTA = [4, 1], order = [1, 0], size = 1}>

// -----

// expected-error @below {{`threadsPerWarp` needs a power of two for each of 2 dimensions}}
#bad = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [1, 24], warpsPerCTA = [4, 1], order = [1, 0]}>

// -----

// expected-error @below {{`order` must name each dimension once}}
#bad = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [1, 32], warpsPerCTA = [4, 1], order = [1, 1]}>

// -----

// expected-error @below {{`parent` must be a distributed encoding}}
#bad = #ttg.slice<{dim = 0, parent = 1}>

// -----

// expected-error @below {{`dim` must be a dimension of the parent}}
#bad = #ttg.slice<{dim = 2, parent = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [1, 32], warpsPerCTA = [4, 1], order = [1, 0]}>}>

// -----

// expected-error @below {{`versionMajor` must be 2 or 3}}
#bad = #ttg.nvidia_mma<{versionMajor = 1, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 8]}>

// -----

// expected-error @below {{`instrShape` must be M, N and K, with a power of two from 8 for N}}
#bad = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 8]}>

// -----

// expected-error @below {{`opIdx` must be 0 or 1}}
#bad = #ttg.dot_op<{opIdx = 2, parent = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [1, 32], warpsPerCTA = [4, 1], order = [1, 0]}>}>

// -----

// expected-error @below {{`parent` must be a blocked or a matrix unit's encoding, for matrices}}
#bad = #ttg.dot_op<{opIdx = 0, parent = #ttg.slice<{dim = 0, parent = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [1, 32], warpsPerCTA = [4, 1], order = [1, 0]}>}>}>

// -----

// expected-error @below {{`kWidth` must be a power of two for a matrix unit, and absent otherwise}}
#bad = #ttg.dot_op<{opIdx = 0, parent = #ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 8]}>}>

// -----

// expected-error @below {{`register` must be a list of bases}}
#bad = #ttg.linear<{register = 1, lane = [], warp = [], block = []}>

// -----

// expected-error @below {{it needs 1 to 32 bases, each with a coordinate for every dimension}}
#bad = #ttg.linear<{register = [[1], [0, 1]], lane = [], warp = [], block = []}>

// -----

// expected-error @below {{`vec` must be a power of two}}
#bad = #ttg.swizzled_shared<{vec = 3, perPhase = 1, maxPhase = 1, order = [0]}>

// -----

// expected-error @below {{`swizzlingByteWidth` must be 0, 32, 64 or 128}}
#bad = #ttg.nvmma_shared<{swizzlingByteWidth = 16, transposed = false, elementBitWidth = 16}>

// -----

// expected-error @below {{`elementBitWidth` must be 8, 16, 32 or 64}}
#bad = #ttg.nvmma_shared<{swizzlingByteWidth = 32, transposed = false, elementBitWidth = 4}>

// -----

// expected-error @below {{`transposed` must be true or false}}
#bad = #ttg.nvmma_shared<{swizzlingByteWidth = 32, transposed = 2, elementBitWidth = 16}>

// -----

module attributes {"ttg.num-warps" = 4 : i32} {
  tt.func @no_encoding(%s: f32) {
    // expected-error @below {{has 'tensor<4x4xf32>', but in TTGIR a tensor needs a distributed encoding}}
    %x = tt.splat %s : f32 -> tensor<4x4xf32>
    tt.return
  }
}

// -----

#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
module attributes {"ttg.num-warps" = 4 : i32} {
  tt.func @shared_tensor(%s: f32) {
    // expected-error @below {{but in TTGIR a tensor needs a distributed encoding}}
    %x = tt.splat %s : f32 -> tensor<4x4xf32, #shared>
    tt.return
  }
}

// -----

#blocked = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [1, 32], warpsPerCTA = [4, 1], order = [1, 0]}>
module attributes {"ttg.num-warps" = 4 : i32} {
  tt.func @other_rank(%s: f32) {
    // expected-error @below {{whose encoding is for another rank}}
    %x = tt.splat %s : f32 -> tensor<4xf32, #blocked>
    tt.return
  }
}

// -----

module attributes {"ttg.num-warps" = 4 : i32} {
  tt.func @uncovered(%s: f32) {
    // expected-error @below {{whose encoding does not reach every element}}
    %x = tt.splat %s : f32 -> tensor<64xf32, #ttg.linear<{register = [], lane = [[1], [2], [4], [8], [16]], warp = [[0], [0]], block = []}>>
    tt.return
  }
}

// -----

#blocked = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [1, 32], warpsPerCTA = [4, 1], order = [1, 0]}>
module attributes {"ttg.num-warps" = 8 : i32} {
  tt.func @other_warps(%s: f32) {
    // expected-error @below {{whose encoding must have the module's 8 warps}}
    %x = tt.splat %s : f32 -> tensor<4x4xf32, #blocked>
    tt.return
  }
}

// -----

#blocked = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [1, 32], warpsPerCTA = [4, 1], order = [1, 0]}>
module attributes {"ttg.num-warps" = 4 : i32, "ttg.threads-per-warp" = 64 : i32} {
  tt.func @other_lanes(%s: f32) {
    // expected-error @below {{whose encoding must have the module's 64 threads in a warp}}
    %x = tt.splat %s : f32 -> tensor<4x4xf32, #blocked>
    tt.return
  }
}

// -----

// expected-error @below {{ttg.num-warps must be a power of two, up to 64}}
module attributes {"ttg.num-warps" = 3 : i32} {
}

// -----

// expected-error @below {{ttg.shared must be an i32 that is not negative}}
module attributes {ttg.shared = -1 : i32} {
}
