#include "dialects/tpu/PythonAPI.h"
#include "dialects/tpu/Verification.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"

namespace ods = mosaic::tpu;

namespace mosaic::bridge::tpu {
using namespace mlir;

/// The context, with the dialect in it. Python loads dialects on first use.
static MLIRContext *withDialect(MlirContext context) {
  unwrap(context)->getOrLoadDialect<ods::TPUDialect>();
  return unwrap(context);
}

template <typename Attr> static Attr as(MlirAttribute attribute) {
  return cast<Attr>(unwrap(attribute));
}

#define DEFINE_TYPE_ID(Name)                                                   \
  MlirTypeID Name::typeID() { return wrap(ods::Name::getTypeID()); }

#define DEFINE_ENUM(Name)                                                      \
  DEFINE_TYPE_ID(Name)                                                         \
  MlirAttribute Name::get(MlirContext context, const std::string &name) {      \
    auto value = ods::symbolizeEnum<decltype(ods::Name().getValue())>(name);   \
    return value ? wrap(ods::Name::get(withDialect(context), *value))          \
                 : MlirAttribute{};                                            \
  }                                                                            \
  std::string Name::value(MlirAttribute attribute) {                           \
    return ods::stringifyEnum(as<ods::Name>(attribute).getValue()).str();      \
  }

MOSAIC_TPU_ENUM_ATTRIBUTES(DEFINE_ENUM)
DEFINE_TYPE_ID(MemorySpaceAttr)
DEFINE_TYPE_ID(TiledLayoutAttr)
DEFINE_TYPE_ID(VectorLayoutAttr)
DEFINE_TYPE_ID(DotDimensionNumbersAttr)
DEFINE_TYPE_ID(ConvDimensionNumbersAttr)
DEFINE_TYPE_ID(ElementWindowAttr)
DEFINE_TYPE_ID(SemaphoreType)
DEFINE_TYPE_ID(DMASemaphoreType)
DEFINE_TYPE_ID(Float8EXMYType)

MlirAttribute MemorySpaceAttr::get(MlirContext handle, const std::string &name,
                                   const std::optional<std::string> &owner) {
  MLIRContext *context = withDialect(handle);
  std::optional<ods::MemorySpace> space = ods::symbolizeMemorySpace(name);
  std::optional<ods::CoreType> core =
      owner ? ods::symbolizeCoreType(*owner) : std::nullopt;
  if (!space || owner.has_value() != core.has_value())
    return {};
  return wrap(ods::MemorySpaceAttr::getChecked(silently(context), context,
                                               *space, core));
}

std::string MemorySpaceAttr::value(MlirAttribute attribute) {
  return stringifyEnum(as<ods::MemorySpaceAttr>(attribute).getValue()).str();
}

std::optional<std::string> MemorySpaceAttr::owner(MlirAttribute attribute) {
  if (auto core = as<ods::MemorySpaceAttr>(attribute).getOwner())
    return stringifyEnum(*core).str();
  return std::nullopt;
}

MlirAttribute TiledLayoutAttr::get(MlirContext handle,
                                   const std::vector<Integers> &tiles,
                                   const Strides &strides) {
  MLIRContext *context = withDialect(handle);
  SmallVector<DenseI64ArrayAttr> tileAttributes;
  for (const Integers &tile : tiles) {
    if (llvm::any_of(tile, [](int64_t size) { return size < 1; }))
      return {};
    tileAttributes.push_back(DenseI64ArrayAttr::get(context, tile));
  }
  Integers numbers;
  for (std::optional<int64_t> stride : strides)
    numbers.push_back(stride.value_or(ShapedType::kDynamic));
  return wrap(ods::TiledLayoutAttr::get(context, tileAttributes, numbers));
}

std::vector<Integers> TiledLayoutAttr::tiles(MlirAttribute attribute) {
  std::vector<Integers> tiles;
  for (DenseI64ArrayAttr tile : as<ods::TiledLayoutAttr>(attribute).getTiles())
    tiles.push_back(tile.asArrayRef());
  return tiles;
}

TiledLayoutAttr::Strides TiledLayoutAttr::strides(MlirAttribute attribute) {
  Strides strides;
  for (int64_t stride : as<ods::TiledLayoutAttr>(attribute).getStrides())
    strides.push_back(ShapedType::isDynamic(stride) ? std::nullopt
                                                    : std::optional(stride));
  return strides;
}

MlirAttribute VectorLayoutAttr::get(MlirContext handle,
                                    const std::string &text) {
  MLIRContext *context = withDialect(handle);
  return wrap(ods::VectorLayoutAttr::getChecked(silently(context), context,
                                                StringRef(text)));
}

std::string VectorLayoutAttr::value(MlirAttribute attribute) {
  return as<ods::VectorLayoutAttr>(attribute).getText().str();
}

MlirAttribute DotDimensionNumbersAttr::get(MlirContext context,
                                           const std::vector<Integers> &lists) {
  return wrap(ods::DotDimensionNumbersAttr::get(withDialect(context), lists[0],
                                                lists[1], lists[2], lists[3],
                                                lists[4], lists[5], lists[6]));
}

std::vector<Integers>
DotDimensionNumbersAttr::parameters(MlirAttribute attribute) {
  auto dims = as<ods::DotDimensionNumbersAttr>(attribute);
  return {dims.getLhsContracting(), dims.getRhsContracting(),
          dims.getLhsFree(),        dims.getRhsFree(),
          dims.getOutputOrder(),    dims.getLhsBatch(),
          dims.getRhsBatch()};
}

std::vector<Integers>
ConvDimensionNumbersAttr::parameters(MlirAttribute attribute) {
  auto dims = as<ods::ConvDimensionNumbersAttr>(attribute);
  return {{dims.getInputBatch()},   {dims.getInputFeature()},
          dims.getInputSpatial(),   {dims.getKernelInput()},
          {dims.getKernelOutput()}, dims.getKernelSpatial(),
          {dims.getOutputBatch()},  {dims.getOutputFeature()},
          dims.getOutputSpatial()};
}

std::vector<Integers> ElementWindowAttr::parameters(MlirAttribute attribute) {
  auto window = as<ods::ElementWindowAttr>(attribute);
  return {window.getPadLow(), window.getPadHigh()};
}

MlirType SemaphoreType::get(MlirContext context) {
  return wrap(ods::SemaphoreType::get(withDialect(context)));
}

MlirType DMASemaphoreType::get(MlirContext context) {
  return wrap(ods::DMASemaphoreType::get(withDialect(context)));
}

MlirType Float8EXMYType::get(MlirType underlying) {
  return wrap(
      ods::Float8EXMYType::get(withDialect(mlirTypeGetContext(underlying)),
                               cast<FloatType>(unwrap(underlying))));
}

MlirType Float8EXMYType::underlyingType(MlirType type) {
  return wrap(cast<ods::Float8EXMYType>(unwrap(type)).getUnderlyingType());
}

} // namespace mosaic::bridge::tpu
