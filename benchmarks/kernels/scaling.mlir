// One step of attention with unaligned moves. `lowering.py` replaces ROWS and the other capitals.
!q = memref<ROWSx256xbf16, #tpu.memory_space<vmem>>
!k = memref<512x256xbf16, #tpu.memory_space<vmem>>
!out = memref<512xROWSxf32, #tpu.memory_space<vmem>>
!shifted = memref<ROWSx512xbf16, #tpu.memory_space<vmem>>
!scores = vector<ROWSx512xf32>
func.func @main(%q: !q, %k: !k, %out: !out, %shifted: !shifted) {
  %c0 = arith.constant 0 : index
  %zeros = arith.constant dense<0.0> : !scores
  %lowest = arith.constant dense<0xFF800000> : vector<ROWSxf32>
  %a = vector.load %q[%c0, %c0] : !q, vector<ROWSx256xbf16>
  %b = vector.load %k[%c0, %c0] : !k, vector<512x256xbf16>
  %s = tpu.matmul %a, %b, %zeros {dimension_numbers = #tpu.dot_dimension_numbers<[1], [1], [0], [0], [0, 0, 1, 0], [], []>} : vector<ROWSx256xbf16>, vector<512x256xbf16>, !scores -> !scores
  %top = vector.multi_reduction <maximumf>, %s, %lowest [1] : !scores to vector<ROWSxf32>
  %column = vector.shape_cast %top : vector<ROWSxf32> to vector<ROWSx1xf32>
  %tops = vector.broadcast %column : vector<ROWSx1xf32> to !scores
  %d = arith.subf %s, %tops : !scores
  %p = math.exp %d : !scores
  %t = tpu.transpose %p, [1, 0] : !scores -> vector<512xROWSxf32>
  vector.store %t, %out[%c0, %c0] : !out, vector<512xROWSxf32>
  %head = vector.extract_strided_slice %p {offsets = [0, 0], sizes = [3, 512], strides = [1, 1]} : !scores to vector<3x512xf32>
  %tail = vector.extract_strided_slice %p {offsets = [3, 0], sizes = [REST, 512], strides = [1, 1]} : !scores to vector<RESTx512xf32>
  %rolled = tpu.concatenate %tail, %head in 0 : vector<RESTx512xf32>, vector<3x512xf32> -> !scores
  %sum = arith.addf %rolled, %p : !scores
  %narrow = arith.truncf %sum : !scores to vector<ROWSx512xbf16>
  vector.store %narrow, %shifted[%c0, %c0] : !shifted, vector<ROWSx512xbf16>
  return
}
