// RUN: mosaic-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{the size of a tile must be positive, but is 0}}
func.func private @empty_tile() attributes {note = #mosaic_gpu.tile<[8, 0]>}

// -----

// expected-error @below {{a swizzle is an i32 of 16, 32, 64 or 128, not 48 : i32}}
func.func private @odd_swizzle() attributes {note = #mosaic_gpu.swizzle<48 : i32>}

// -----

// expected-error @below {{the number of copies must be positive, but is 0}}
func.func private @no_copies() attributes {note = #mosaic_gpu.Replicated<times = 0>}

// -----

// expected-error @below {{the size of a register must be positive, but is 0}}
func.func private @empty_register() attributes {note = #mosaic_gpu.WGStridedFragLayout<[128], 0>}

// -----

// expected-error @below {{a tile is a list of positive sizes, not 8 : i64}}
func.func private @tile_of_a_number() attributes {note = #mosaic_gpu.TiledLayout<[8], warp_dims = [-1], lane_dims = [-1], vector_dim = -1>}

// -----

// expected-error @below {{-2 : i64 is no dimension from -1 to -1}}
func.func private @warps_outside() attributes {note = #mosaic_gpu.TiledLayout<[[8]], warp_dims = [-2], lane_dims = [-1], vector_dim = -1>}

// -----

// expected-error @below {{0 is no dimension from -1 to -1}}
func.func private @register_outside() attributes {note = #mosaic_gpu.TiledLayout<[[8]], warp_dims = [-1], lane_dims = [-1], vector_dim = 0>}

// -----

// expected-error @below {{the element must have 6 bits, but is 'i8'}}
func.func private @eight_bits() attributes {note = !mosaic_gpu.p2b6<i8>}
