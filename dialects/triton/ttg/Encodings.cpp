// What makes an encoding valid, by itself and for a tensor.

#include "dialects/triton/ttg/Dialect.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mosaic::ttg {

static constexpr int64_t maxNumber = 1 << 20;

bool isDistributed(Attribute encoding) {
  return isa_and_present<AmdMfmaAttr, AmdWmmaAttr, BlockedAttr, DotOperandAttr,
                         LinearAttr, NvidiaMmaAttr, SliceAttr>(encoding);
}

bool isShared(Attribute encoding) {
  return isa_and_present<AmdRotatingSharedAttr, NvmmaSharedAttr,
                         SwizzledSharedAttr>(encoding);
}

/// Returns -1 for anything but a number from 0 to `maxNumber`.
static int64_t asNumber(Attribute attribute) {
  auto number = dyn_cast<IntegerAttr>(attribute);
  bool isValid = number && number.getType().isSignlessInteger(64) &&
                 number.getValue().ule(maxNumber);
  return isValid ? number.getInt() : -1;
}

static SmallVector<int64_t> asNumbers(Attribute attribute) {
  auto list = dyn_cast_if_present<ArrayAttr>(attribute);
  return list ? llvm::map_to_vector(list, asNumber) : SmallVector<int64_t>();
}

int64_t numberIn(DictionaryAttr fields, StringRef key) {
  return fields.contains(key) ? asNumber(fields.get(key)) : 0;
}

SmallVector<int64_t> numbersIn(DictionaryAttr fields, StringRef key) {
  return asNumbers(fields.get(key));
}

static DictionaryAttr fieldsOf(Attribute encoding) {
  DictionaryAttr fields;
  if (isDistributed(encoding) || isShared(encoding))
    encoding.walkImmediateSubElements(
        [&](Attribute inner) { fields = cast<DictionaryAttr>(inner); },
        [](Type) {});
  return fields;
}

static SmallVector<SmallVector<int64_t>> basesOf(DictionaryAttr fields) {
  SmallVector<SmallVector<int64_t>> bases;
  for (StringRef key : {"register", "lane", "warp", "block"})
    llvm::append_range(
        bases, llvm::map_range(fields.getAs<ArrayAttr>(key), asNumbers));
  return bases;
}

std::optional<int64_t> rankOf(Attribute encoding) {
  DictionaryAttr fields = fieldsOf(encoding);
  if (!fields)
    return std::nullopt;
  if (isa<SliceAttr, DotOperandAttr>(encoding)) {
    std::optional<int64_t> rank = rankOf(fields.get("parent"));
    return rank && isa<SliceAttr>(encoding) ? *rank - 1 : rank;
  }
  if (isa<LinearAttr>(encoding))
    return basesOf(fields).front().size();
  for (StringRef key : {"order", "warpsPerCTA"})
    if (fields.contains(key))
      return numbersIn(fields, key).size();
  return std::nullopt;
}

/// Checks that there are all of the needed keys, and no unknown one.
static LogicalResult verifyKeys(ErrorStart error, DictionaryAttr fields,
                                ArrayRef<StringRef> needed,
                                ArrayRef<StringRef> optional = {}) {
  for (StringRef key : needed)
    if (!fields.contains(key))
      return error() << "this encoding needs `" << key << "`";
  // These spread a tensor over several blocks, which only parses.
  const StringRef cluster[] = {"CGALayout", "CTAOrder", "CTASplitNum",
                               "CTAsPerCGA"};
  for (NamedAttribute field : fields)
    if (!llvm::is_contained(
            llvm::concat<const StringRef>(needed, optional, cluster),
            field.getName()))
      return error() << "this encoding has no " << field.getName();
  return success();
}

static LogicalResult verifyPowers(ErrorStart error, DictionaryAttr fields,
                                  ArrayRef<StringRef> keys, size_t rank) {
  for (StringRef key : keys) {
    SmallVector<int64_t> numbers = numbersIn(fields, key);
    if (!rank || numbers.size() != rank ||
        !llvm::all_of(numbers, llvm::isPowerOf2_64))
      return error() << "`" << key << "` needs a power of two for each of "
                     << rank << " dimensions";
  }
  return success();
}

static LogicalResult verifyOrder(ErrorStart error, DictionaryAttr fields) {
  SmallVector<int64_t> order = numbersIn(fields, "order");
  if (order.empty() || !isPermutationVector(order))
    return error() << "`order` must name each dimension once";
  return success();
}

LogicalResult BlockedAttr::verify(ErrorStart error, DictionaryAttr fields) {
  const StringRef keys[] = {"order", "sizePerThread", "threadsPerWarp",
                            "warpsPerCTA"};
  if (failed(verifyKeys(error, fields, keys)) ||
      failed(verifyOrder(error, fields)))
    return failure();
  return verifyPowers(error, fields, ArrayRef(keys).drop_front(),
                      numbersIn(fields, "order").size());
}

static LogicalResult verifyParent(ErrorStart error, DictionaryAttr fields) {
  if (!isDistributed(fields.get("parent")))
    return error() << "`parent` must be a distributed encoding";
  return success();
}

LogicalResult SliceAttr::verify(ErrorStart error, DictionaryAttr fields) {
  if (failed(verifyKeys(error, fields, {"dim", "parent"})) ||
      failed(verifyParent(error, fields)))
    return failure();
  int64_t dim = numberIn(fields, "dim");
  if (dim < 0 || dim >= rankOf(fields.get("parent")).value_or(maxNumber))
    return error() << "`dim` must be a dimension of the parent";
  return success();
}

LogicalResult NvidiaMmaAttr::verify(ErrorStart error, DictionaryAttr fields) {
  if (failed(verifyKeys(
          error, fields,
          {"versionMajor", "versionMinor", "warpsPerCTA", "instrShape"})))
    return failure();
  size_t rank = numbersIn(fields, "warpsPerCTA").size();
  SmallVector<int64_t> shape = numbersIn(fields, "instrShape");
  int64_t version = numberIn(fields, "versionMajor");
  if (version != 2 && version != 3)
    return error() << "`versionMajor` must be 2 or 3";
  if (version == 3 &&
      (shape.size() != 3 || shape[1] < 8 || !llvm::isPowerOf2_64(shape[1])))
    return error() << "`instrShape` must be M, N and K, with a power of two "
                      "from 8 for N";
  return verifyPowers(error, fields, {"warpsPerCTA"}, rank == 3 ? 3 : 2);
}

LogicalResult DotOperandAttr::verify(ErrorStart error, DictionaryAttr fields) {
  if (failed(verifyKeys(error, fields, {"opIdx", "parent"}, {"kWidth"})) ||
      failed(verifyParent(error, fields)))
    return failure();
  int64_t side = numberIn(fields, "opIdx"), width = numberIn(fields, "kWidth");
  Attribute parent = fields.get("parent");
  if (side != 0 && side != 1)
    return error() << "`opIdx` must be 0 or 1";
  if (isa<DotOperandAttr, LinearAttr, SliceAttr>(parent) ||
      rankOf(parent).value_or(2) < 2)
    return error() << "`parent` must be a blocked or a matrix unit's encoding, "
                      "for matrices";
  if (isa<BlockedAttr>(parent) ? width != 0 : !llvm::isPowerOf2_64(width))
    return error() << "`kWidth` must be a power of two for a matrix unit, and "
                      "absent otherwise";
  return success();
}

LogicalResult LinearAttr::verify(ErrorStart error, DictionaryAttr fields) {
  const StringRef keys[] = {"register", "lane", "warp", "block"};
  if (failed(verifyKeys(error, fields, keys)))
    return failure();
  for (StringRef key : keys)
    if (!fields.getAs<ArrayAttr>(key))
      return error() << "`" << key << "` must be a list of bases";
  SmallVector<SmallVector<int64_t>> bases = basesOf(fields);
  auto isValid = [&](ArrayRef<int64_t> basis) {
    return !basis.empty() && basis.size() == bases[0].size() &&
           !llvm::is_contained(basis, -1);
  };
  if (bases.empty() || bases.size() > 32 || !llvm::all_of(bases, isValid))
    return error() << "it needs 1 to 32 bases, each with a coordinate for "
                      "every dimension";
  return success();
}

LogicalResult SwizzledSharedAttr::verify(ErrorStart error,
                                         DictionaryAttr fields) {
  if (failed(
          verifyKeys(error, fields, {"vec", "perPhase", "maxPhase", "order"})))
    return failure();
  for (StringRef key : {"vec", "perPhase", "maxPhase"})
    if (!llvm::isPowerOf2_64(numberIn(fields, key)))
      return error() << "`" << key << "` must be a power of two";
  return verifyOrder(error, fields);
}

LogicalResult NvmmaSharedAttr::verify(ErrorStart error, DictionaryAttr fields) {
  if (failed(verifyKeys(error, fields,
                        {"swizzlingByteWidth", "transposed", "elementBitWidth"},
                        {"fp4Padded", "rank"})))
    return failure();
  if (!llvm::is_contained({0, 32, 64, 128},
                          numberIn(fields, "swizzlingByteWidth")))
    return error() << "`swizzlingByteWidth` must be 0, 32, 64 or 128";
  if (!llvm::is_contained({8, 16, 32, 64}, numberIn(fields, "elementBitWidth")))
    return error() << "`elementBitWidth` must be 8, 16, 32 or 64";
  if (!fields.getAs<BoolAttr>("transposed"))
    return error() << "`transposed` must be true or false";
  return success();
}

// AMD's encodings change from release to release, and nothing here reads them.
LogicalResult AmdMfmaAttr::verify(ErrorStart, DictionaryAttr) {
  return success();
}
LogicalResult AmdWmmaAttr::verify(ErrorStart, DictionaryAttr) {
  return success();
}
LogicalResult AmdRotatingSharedAttr::verify(ErrorStart, DictionaryAttr) {
  return success();
}

/// Returns how many elements some bases reach: 2 to the power of their rank.
static int64_t countReached(DictionaryAttr fields, ArrayRef<int64_t> shape) {
  SmallVector<uint64_t> independent;
  for (ArrayRef<int64_t> basis : basesOf(fields)) {
    uint64_t flat = 0;
    for (auto [coordinate, size] : llvm::zip(basis, shape))
      flat = flat * size + (coordinate < size ? coordinate : 0);
    for (uint64_t earlier : independent)
      flat = std::min(flat, flat ^ earlier);
    if (flat)
      independent.push_back(flat);
  }
  return int64_t(1) << independent.size();
}

LogicalResult verifyTensor(ErrorStart error, RankedTensorType tensor,
                           int64_t lanes, int64_t warps) {
  Attribute encoding = tensor.getEncoding();
  if (!isDistributed(encoding))
    return error() << "but in TTGIR a tensor needs a distributed encoding";
  if (rankOf(encoding).value_or(tensor.getRank()) != tensor.getRank())
    return error() << "whose encoding is for another rank";
  if (isa<LinearAttr>(encoding) && tensor.hasStaticShape() &&
      countReached(fieldsOf(encoding), tensor.getShape()) !=
          tensor.getNumElements())
    return error() << "whose encoding does not reach every element";
  while (isa<DotOperandAttr, SliceAttr>(encoding))
    encoding = fieldsOf(encoding).get("parent");

  DictionaryAttr fields = fieldsOf(encoding);
  auto count = [&](StringRef sizes, StringRef bases, double otherwise) {
    if (auto list = fields.getAs<ArrayAttr>(bases))
      return std::ldexp(1.0, list.size());
    return fields.contains(sizes)
               ? llvm::product_of(numbersIn(fields, sizes), 1.0)
               : otherwise;
  };
  if (count("threadsPerWarp", "lane",
            isa<NvidiaMmaAttr>(encoding) ? 32 : lanes) != lanes)
    return error() << "whose encoding must have the module's " << lanes
                   << " threads in a warp";
  if (count("warpsPerCTA", "warp", warps) != warps)
    return error() << "whose encoding must have the module's " << warps
                   << " warps";
  return success();
}

} // namespace mosaic::ttg
