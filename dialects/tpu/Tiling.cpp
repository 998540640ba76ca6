#include "dialects/tpu/Tiling.h"
#include "dialects/tpu/Verification.h"

namespace mosaic::tpu {

using Sizes = SmallVector<int64_t>;
using Tiles = SmallVector<Sizes>;

static Tiles tilesOf(TiledLayoutAttr layout) {
  return llvm::map_to_vector(layout.getTiles(), [](DenseI64ArrayAttr tile) {
    return Sizes(tile.asArrayRef());
  });
}

static MemRefType plain(MemRefType source, ArrayRef<int64_t> shape,
                        Type element) {
  return MemRefType::get(shape, element, MemRefLayoutAttrInterface(),
                         source.getMemorySpace());
}

static MemRefType tiled(MemRefType type, const Tiles &tiles,
                        ArrayRef<int64_t> strides) {
  SmallVector<DenseI64ArrayAttr> attrs;
  for (const Sizes &tile : tiles)
    attrs.push_back(DenseI64ArrayAttr::get(type.getContext(), tile));
  return MemRefType::Builder(type).setLayout(
      TiledLayoutAttr::get(type.getContext(), attrs, strides));
}

/// The layout of memory that is not plain, if views can work with it.
static FailureOr<TiledLayoutAttr> tiling(MemRefType type, ErrorFn error) {
  auto layout = dyn_cast<TiledLayoutAttr>(type.getLayout());
  if (!layout)
    return error() << "needs an identity or a tiled layout, not "
                   << type.getLayout();
  int64_t rank = type.getRank();
  for (DenseI64ArrayAttr tile : layout.getTiles()) {
    if (tile.size() > rank)
      return error() << "a tile has more dimensions than it can cut up";
    rank += tile.size();
  }
  return layout;
}

static Sizes padded(ArrayRef<int64_t> tile, size_t rank) {
  tile = tile.take_back(rank);
  Sizes sizes(rank - tile.size(), 1);
  llvm::append_range(sizes, tile);
  return sizes;
}

Sizes firstTile(MemRefType type) {
  auto layout = dyn_cast<TiledLayoutAttr>(type.getLayout());
  if (!layout || layout.getTiles().empty())
    return Sizes(type.getRank(), 1);
  return padded(layout.getTiles().front(), type.getRank());
}

FailureOr<Sizes> squeezedDims(ArrayRef<int64_t> source, ArrayRef<int64_t> shape,
                              ErrorFn error) {
  Sizes dims;
  for (int64_t dim = source.size() - 1; dim >= 0; --dim) {
    if (!shape.empty() && shape.back() == source[dim])
      shape = shape.drop_back();
    else if (source[dim] == 1)
      dims.push_back(dim);
    else
      return error() << "cannot drop dimension " << dim
                     << ", whose size is not 1";
  }
  if (!shape.empty())
    return error() << "the result has dimensions that the source lacks";
  return dims;
}

FailureOr<MemRefType> squeezedType(MemRefType source, ArrayRef<int64_t> shape,
                                   ErrorFn error) {
  FailureOr<Sizes> dims = squeezedDims(source.getShape(), shape, error);
  if (failed(dims))
    return failure();
  MemRefType result = plain(source, shape, source.getElementType());
  if (source.getLayout().isIdentity())
    return result;
  FailureOr<TiledLayoutAttr> layout = tiling(source, error);
  if (failed(layout))
    return failure();

  // Each level of tiles cuts up the minor axes, and adds one for each of them.
  SmallVector<int64_t> origins = llvm::to_vector(llvm::seq(source.getRank()));
  Tiles tiles;
  for (const Sizes &tile : tilesOf(*layout)) {
    Sizes cut(origins.end() - tile.size(), origins.end()), kept;
    for (auto [dim, size] : llvm::zip(cut, tile)) {
      if (!llvm::is_contained(*dims, dim))
        kept.push_back(size);
      else if (size != 1)
        return error() << "cannot drop dimension " << dim
                       << ", which a tile pads";
    }
    origins.append(cut);
    if (!kept.empty())
      tiles.push_back(kept);
  }
  Tiles original = tilesOf(*layout);
  if (original.size() == 1 && original[0].size() == 2 && original[0][0] == 1 &&
      shape.size() >= 2)
    tiles = original;

  Sizes strides;
  for (auto [dim, stride] : llvm::enumerate(layout->getStrides()))
    if (!llvm::is_contained(*dims, dim))
      strides.push_back(stride);
  return tiled(result, tiles, strides);
}

/// The strides of tiles that follow each other in row-major order.
static Sizes contiguousStrides(ArrayRef<int64_t> shape,
                               ArrayRef<int64_t> tile) {
  Sizes sizes = padded(tile, shape.size()), strides(shape.size());
  int64_t stride = 1;
  for (int64_t dim = shape.size() - 1; dim >= 0; --dim) {
    strides[dim] = stride;
    if (ShapedType::isDynamic(shape[dim]) || ShapedType::isDynamic(stride))
      stride = ShapedType::kDynamic;
    else
      stride *= llvm::divideCeil(shape[dim], sizes[dim]);
  }
  return strides;
}

/// Whether the tiled dimensions stay, but for the first one being split or
/// merged at tile boundaries.
static bool keepsTiles(ArrayRef<int64_t> from, ArrayRef<int64_t> to,
                       ArrayRef<int64_t> tile) {
  if (tile.empty())
    return true;
  if (to.size() < tile.size())
    return false;
  while (tile.size() > 1 && tile.front() == 1)
    tile = tile.drop_front();
  from = from.take_back(tile.size());
  to = to.take_back(tile.size());
  auto isWhole = [&](int64_t size) {
    return ShapedType::isStatic(size) && size % tile[0] == 0;
  };
  return from == to || (from.drop_front() == to.drop_front() &&
                        isWhole(from[0]) && isWhole(to[0]));
}

/// The one tile under which every element of `to` keeps its address, if any.
///
/// A row-major position is a number whose digits alternately pick a tile and a
/// place inside it. Each new dimension must take tile digits, then place
/// digits.
static std::optional<Sizes> reshapedTile(ArrayRef<int64_t> from,
                                         ArrayRef<int64_t> to,
                                         ArrayRef<int64_t> tile) {
  struct Digit {
    int64_t base;
    bool inside;
    /// If not 0, a whole dimension with this tile, which cannot be regrouped.
    int64_t paddedTile = 0;
  };
  SmallVector<Digit> digits;
  auto endsWith = [&](bool inside) {
    return !digits.empty() && !digits.back().paddedTile &&
           digits.back().inside == inside;
  };
  auto append = [&](int64_t base, bool inside) {
    if (endsWith(inside))
      digits.back().base *= base;
    else if (base > 1)
      digits.push_back({base, inside});
  };
  for (auto [size, tileSize] : llvm::zip(from, padded(tile, from.size()))) {
    if (size < 1 || size % tileSize) {
      digits.push_back({size, false, tileSize});
    } else {
      append(size / tileSize, false);
      append(tileSize, true);
    }
  }

  Sizes result(to.size(), 1);
  for (int64_t dim = to.size() - 1; dim >= 0; --dim) {
    int64_t left = to[dim];
    if (!digits.empty() && digits.back().paddedTile &&
        digits.back().base == left) {
      result[dim] = digits.pop_back_val().paddedTile;
      continue;
    }
    for (bool inside : {true, false}) {
      if (left < 1 || !endsWith(inside))
        continue;
      int64_t taken = std::min(left, digits.back().base);
      if (left % taken || digits.back().base % taken)
        return std::nullopt;
      left /= taken;
      if (inside)
        result[dim] = taken;
      if ((digits.back().base /= taken) == 1)
        digits.pop_back();
    }
    if (left != 1)
      return std::nullopt;
  }
  if (!digits.empty())
    return std::nullopt;
  while (result.size() > 1 && result.front() == 1)
    result.erase(result.begin());
  return result;
}

static int64_t staticCount(ArrayRef<int64_t> shape) {
  int64_t count = 1;
  for (int64_t size : shape)
    if (ShapedType::isStatic(size))
      count *= size;
  return count;
}

FailureOr<MemRefType> reshapedType(MemRefType source, ArrayRef<int64_t> shape,
                                   ErrorFn error) {
  ArrayRef<int64_t> from = source.getShape();
  size_t dynamic = source.getNumDynamicDims();
  if (dynamic > 1 || llvm::count(shape, ShapedType::kDynamic) != dynamic)
    return error() << "needs static shapes, or one '?' in each";
  if (staticCount(from) != staticCount(shape))
    return error() << "changes the number of elements";
  MemRefType result = plain(source, shape, source.getElementType());
  if (source.getLayout().isIdentity())
    return result;
  FailureOr<TiledLayoutAttr> layout = tiling(source, error);
  if (failed(layout))
    return failure();

  Tiles tiles = tilesOf(*layout);
  Sizes tile = tiles.empty() ? Sizes() : tiles.front();
  for (auto [size, tileSize, stride, expected] :
       llvm::zip(from, firstTile(source), layout->getStrides(),
                 contiguousStrides(from, tile)))
    if (stride != expected && (ShapedType::isDynamic(size) || size > tileSize))
      return error() << "needs a source with no gaps between its tiles";

  if (!keepsTiles(from, shape, tile)) {
    std::optional<Sizes> reshaped;
    if (tiles.size() == 1 && !shape.empty())
      reshaped = reshapedTile(from, shape, tile);
    if (!reshaped)
      return error() << "would move elements of " << *layout
                     << "; keep the minor dimensions, and split or merge rows "
                        "in whole tiles";
    tiles = {tile = *reshaped};
  }
  return tiled(result, tiles, contiguousStrides(shape, tile));
}

FailureOr<MemRefType> bitcastType(MemRefType source, Type element,
                                  ErrorFn error) {
  int64_t from = bitwidth(source), to = bitwidth(element);
  if (!from || !to)
    return error() << "needs integer or float elements";
  if (from == to)
    return MemRefType(MemRefType::Builder(source).setElementType(element));

  Sizes shape(source.getShape());
  if (shape.size() < 2 || ShapedType::isDynamic(shape[shape.size() - 2]))
    return error() << "needs a static second-minor dimension to change the "
                      "element width";
  auto scale = [&](Sizes &sizes, StringRef what) -> LogicalResult {
    int64_t &rows = sizes[sizes.size() - 2];
    if (rows * from % to)
      return error() << "the " << rows << " rows of the " << what
                     << " do not make whole rows of " << element;
    rows = rows * from / to;
    return success();
  };
  if (failed(scale(shape, "memref")))
    return failure();
  MemRefType result = plain(source, shape, element);
  if (source.getLayout().isIdentity())
    return result;
  FailureOr<TiledLayoutAttr> layout = tiling(source, error);
  if (failed(layout))
    return failure();

  Tiles tiles = tilesOf(*layout);
  if (tiles.empty() && from > to && from % to == 0)
    return tiled(result, {{from / to, 1}}, layout->getStrides());
  Tiles packing = from < 32 ? Tiles{{32 / from, 1}} : Tiles();
  if (tiles.empty() || from > 32 || to > 32 ||
      ArrayRef(tiles).drop_front() != ArrayRef(packing))
    return error() << "needs tiles of rows that are packed into words, not "
                   << *layout;
  tiles = {padded(tiles[0], std::max<size_t>(tiles[0].size(), 2))};
  if (failed(scale(tiles[0], "tile")))
    return failure();
  if (to < 32)
    tiles.push_back({32 / to, 1});
  return tiled(result, tiles, layout->getStrides());
}

} // namespace mosaic::tpu
