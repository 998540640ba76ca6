// The dialect's attributes and types.

#include "dialects/tpu/Dialect.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/Regex.h"

using namespace mlir;

static FailureOr<SmallVector<int64_t>>
parseIntList(AsmParser &parser,
             AsmParser::Delimiter delimiter = AsmParser::Delimiter::Square) {
  SmallVector<int64_t> values;
  if (parser.parseCommaSeparatedList(delimiter, [&] {
        return parser.parseInteger(values.emplace_back());
      }))
    return failure();
  return values;
}

static void printIntList(AsmPrinter &printer, ArrayRef<int64_t> values) {
  printer << '[' << values << ']';
}

#include "dialects/tpu/Enums.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/tpu/Attributes.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/tpu/Types.cpp.inc"

namespace mosaic::tpu {

void TPUDialect::addAttributesAndTypes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dialects/tpu/Attributes.cpp.inc"
      >();
  addTypes<
#define GET_TYPEDEF_LIST
#include "dialects/tpu/Types.cpp.inc"
      >();
}

const llvm::fltSemantics &Float8EXMYType::getFloatSemantics() const {
  return getUnderlyingType().getFloatSemantics();
}

LogicalResult MemorySpaceAttr::verify(function_ref<InFlightDiagnostic()> error,
                                      MemorySpace space,
                                      std::optional<CoreType> owner) {
  if (!owner || space == MemorySpace::smem ||
      space == MemorySpace::semaphore_mem ||
      (space == MemorySpace::vmem && owner != CoreType::sc_scalar_subcore) ||
      (space == MemorySpace::cmem && owner == CoreType::tc))
    return success();
  return error() << "core type " << stringifyEnum(*owner) << " owns no "
                 << stringifyEnum(space);
}

Attribute TiledLayoutAttr::parse(AsmParser &parser, Type) {
  SmallVector<DenseI64ArrayAttr> tiles;
  if (parser.parseLess())
    return {};
  while (failed(parser.parseOptionalComma())) {
    SMLoc start = parser.getCurrentLocation();
    auto tile = parseIntList(parser, AsmParser::Delimiter::Paren);
    if (failed(tile))
      return {};
    if (llvm::any_of(*tile, [](int64_t size) { return size < 1; })) {
      parser.emitError(start, "a tile's sizes must be positive");
      return {};
    }
    tiles.push_back(DenseI64ArrayAttr::get(parser.getContext(), *tile));
  }
  SmallVector<int64_t> strides;
  auto parseStride = [&]() -> ParseResult {
    int64_t &stride = strides.emplace_back(ShapedType::kDynamic);
    return succeeded(parser.parseOptionalQuestion())
               ? ParseResult::success()
               : parser.parseInteger(stride);
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square,
                                     parseStride) ||
      parser.parseGreater())
    return {};
  return get(parser.getContext(), tiles, strides);
}

void TiledLayoutAttr::print(AsmPrinter &printer) const {
  auto printAll = [&](ArrayRef<int64_t> values) {
    llvm::interleave(
        values,
        [&](int64_t value) {
          ShapedType::isDynamic(value) ? printer << '?' : printer << value;
        },
        [&] { printer << ','; });
  };
  printer << '<';
  for (DenseI64ArrayAttr tile : getTiles()) {
    printer << '(';
    printAll(tile);
    printer << ')';
  }
  printer << ",[";
  printAll(getStrides());
  printer << "]>";
}

/// Maps an index to its tile and its place inside. That is no linear map, so
/// upstream never takes tiled memory for strided memory.
AffineMap TiledLayoutAttr::getAffineMap() const {
  unsigned rank = getStrides().size();
  SmallVector<AffineExpr> coordinates(
      AffineMap::getMultiDimIdentityMap(rank, getContext()).getResults());
  for (ArrayRef<int64_t> tile : getTiles()) {
    tile = tile.take_back(coordinates.size());
    size_t first = coordinates.size() - tile.size();
    for (auto [i, size] : llvm::enumerate(tile)) {
      AffineExpr index = coordinates[first + i];
      coordinates[first + i] = index.floorDiv(size);
      coordinates.push_back(index % size);
    }
  }
  return AffineMap::get(rank, 0, coordinates, getContext());
}

bool TiledLayoutAttr::isIdentity() const { return false; }

LogicalResult
TiledLayoutAttr::verifyLayout(ArrayRef<int64_t> shape,
                              function_ref<InFlightDiagnostic()> error) const {
  if (getStrides().size() == shape.size())
    return success();
  return error() << "a tiled layout needs one stride for each of the "
                 << shape.size() << " dimensions, but has "
                 << getStrides().size();
}

LogicalResult VectorLayoutAttr::verify(function_ref<InFlightDiagnostic()> error,
                                       StringRef text) {
  if (text == "none")
    return success();
  static const llvm::Regex form(
      R"(^(1|2|4|8|16|32),\{(\*|[0-9]{1,9}),(\*|[0-9]{1,9})\},)"
      R"(\(([1-9][0-9]{0,5}),([1-9][0-9]{0,5})\)(,-2)?(,-1)?$)");
  SmallVector<StringRef> groups;
  if (!form.match(text, &groups))
    return error() << "expected a vector layout such as "
                      "\"32,{0,*},(8,128),-2\", or \"none\"";
  int64_t numbers[5] = {}; // A replicated offset stays 0.
  for (auto [number, digits] : llvm::zip(numbers, llvm::drop_begin(groups)))
    digits.getAsInteger(10, number);
  auto [bitwidth, row, column, tileRows, tileColumns] = numbers;

  int64_t perSublane = 128 * 32 / bitwidth, perTile = tileRows * tileColumns;
  if (perTile % perSublane || 8 * perSublane % perTile)
    return error() << "a tile must fill 1, 2, 4 or 8 sublanes of " << perSublane
                   << " elements, but has " << perTile << " elements";
  int64_t columns = 8 * perSublane / tileRows;
  if (row >= tileRows || column >= columns)
    return error() << "offsets must lie inside the " << tileRows << "x"
                   << columns << " elements that one vreg covers";
  return success();
}

} // namespace mosaic::tpu
