// The parameters of the tpu dialect's attributes and types, for Python.
//
// Like core/bridge/Bridge.h, this side is built without RTTI or exceptions.
// PythonModule.cpp makes a Python class of each class here.

#ifndef MOSAIC_DIALECTS_TPU_PYTHONAPI_H
#define MOSAIC_DIALECTS_TPU_PYTHONAPI_H

#include "mlir-c/IR.h"

#include <optional>
#include <string>
#include <vector>

/// The attributes that hold one case of an enum, and nothing else.
#define MOSAIC_TPU_ENUM_ATTRIBUTES(APPLY)                                      \
  APPLY(ContractPrecisionAttr)                                                 \
  APPLY(CoreTypeAttr)                                                          \
  APPLY(DimensionSemanticsAttr)                                                \
  APPLY(PackFormatAttr)                                                        \
  APPLY(PipelineModeAttr)                                                      \
  APPLY(ReductionKindAttr)                                                     \
  APPLY(RevisitModeAttr)                                                       \
  APPLY(RoundingModeAttr)

#pragma GCC visibility push(default)
namespace mosaic::bridge::tpu {

using Integers = std::vector<int64_t>;

// Every `get` returns null if its parameters are invalid.

#define MOSAIC_DECLARE_ENUM(Name)                                              \
  struct Name {                                                                \
    static MlirTypeID typeID();                                                \
    static MlirAttribute get(MlirContext context, const std::string &name);    \
    static std::string value(MlirAttribute attribute);                         \
  };
MOSAIC_TPU_ENUM_ATTRIBUTES(MOSAIC_DECLARE_ENUM)
#undef MOSAIC_DECLARE_ENUM

struct MemorySpaceAttr {
  static MlirTypeID typeID();
  static MlirAttribute get(MlirContext context, const std::string &name,
                           const std::optional<std::string> &owner);
  static std::string value(MlirAttribute attribute);
  static std::optional<std::string> owner(MlirAttribute attribute);
};

struct TiledLayoutAttr {
  /// A stride that is known only at run time is empty.
  using Strides = std::vector<std::optional<int64_t>>;

  static MlirTypeID typeID();
  static MlirAttribute get(MlirContext context,
                           const std::vector<Integers> &tiles,
                           const Strides &strides);
  static std::vector<Integers> tiles(MlirAttribute attribute);
  static Strides strides(MlirAttribute attribute);
};

/// Its one parameter is a string, as JAX stores it.
struct VectorLayoutAttr {
  static MlirTypeID typeID();
  static MlirAttribute get(MlirContext context, const std::string &text);
  static std::string value(MlirAttribute attribute);
};

// The next three give their parameters in the order of their definitions, with
// a single number as a list of one.

struct DotDimensionNumbersAttr {
  static MlirTypeID typeID();
  static MlirAttribute get(MlirContext context,
                           const std::vector<Integers> &parameters);
  static std::vector<Integers> parameters(MlirAttribute attribute);
};

struct ConvDimensionNumbersAttr {
  static MlirTypeID typeID();
  static std::vector<Integers> parameters(MlirAttribute attribute);
};

struct ElementWindowAttr {
  static MlirTypeID typeID();
  static std::vector<Integers> parameters(MlirAttribute attribute);
};

struct SemaphoreType {
  static MlirTypeID typeID();
  static MlirType get(MlirContext context);
};

struct DMASemaphoreType {
  static MlirTypeID typeID();
  static MlirType get(MlirContext context);
};

struct Float8EXMYType {
  static MlirTypeID typeID();
  /// `underlying` must be a float type.
  static MlirType get(MlirType underlying);
  static MlirType underlyingType(MlirType type);
};

} // namespace mosaic::bridge::tpu
#pragma GCC visibility pop

#endif // MOSAIC_DIALECTS_TPU_PYTHONAPI_H
