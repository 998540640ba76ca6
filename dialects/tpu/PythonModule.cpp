// The Python face of PythonAPI.h: a class for each attribute and type, which
// `mosaic_opt.mlir.dialects.tpu` offers beside the generated op classes.

#include "dialects/tpu/PythonAPI.h"

#include "mlir/Bindings/Python/IRCore.h"
#include "mlir/Bindings/Python/IRTypes.h"
#include "mlir/Bindings/Python/Nanobind.h"

namespace nb = nanobind;
namespace api = mosaic::bridge::tpu;
using namespace mlir::python::MLIR_BINDINGS_PYTHON_DOMAIN;
using namespace nb::literals;
using api::Integers;

namespace {

/// The Python class of one attribute. MLIR casts such attributes to it.
template <typename Api> struct Attribute : PyConcreteAttribute<Attribute<Api>> {
  using Parent = PyConcreteAttribute<Attribute<Api>>;
  using Parent::Parent;

  static inline const char *pyClassName;
  static constexpr auto getTypeIdFunction = Api::typeID;
  static bool isaFunction(MlirAttribute attribute) {
    return mlirTypeIDEqual(mlirAttributeGetTypeID(attribute), Api::typeID());
  }

  static auto define(nb::module_ &module, const char *name) {
    pyClassName = name;
    Parent::bind(module);
    return nb::borrow<typename Parent::ClassTy>(module.attr(name));
  }

  /// Calls `Api::get`, and raises `ValueError` if that refuses the parameters.
  template <typename... Parameters>
  static Attribute get(Parameters... parameters,
                       DefaultingPyMlirContext context) {
    MlirAttribute attribute = Api::get(context->get(), parameters...);
    if (mlirAttributeIsNull(attribute))
      throw std::invalid_argument(std::string("these make no valid ") +
                                  pyClassName);
    return Attribute(context->getRef(), attribute);
  }

  template <auto read> static auto property(Attribute &self) {
    return read(self);
  }
};

/// The Python class of one type. MLIR casts such types to it.
template <typename Api, typename Base = PyType>
struct Type : PyConcreteType<Type<Api, Base>, Base> {
  using Parent = PyConcreteType<Type<Api, Base>, Base>;
  using Parent::Parent;

  static inline const char *pyClassName;
  static constexpr auto getTypeIdFunction = Api::typeID;
  static bool isaFunction(MlirType type) {
    return mlirTypeIDEqual(mlirTypeGetTypeID(type), Api::typeID());
  }
  static void bindDerived(typename Parent::ClassTy &) {}

  static auto define(nb::module_ &module, const char *name) {
    pyClassName = name;
    Parent::bind(module);
    return nb::borrow<typename Parent::ClassTy>(module.attr(name));
  }
};

auto contextArgument() { return "context"_a = nb::none(); }

/// An attribute whose one parameter is a string, or an enum's case by name.
template <typename Api> void defineWithValue(nb::module_ &m, const char *name) {
  using Class = Attribute<Api>;
  Class::define(m, name)
      .def_static("get", Class::template get<std::string>, "value"_a,
                  contextArgument())
      .def_prop_ro("value", Class::template property<Api::value>);
}

/// Gives each of `Api::parameters` a name. Those in `singles` are one number.
template <typename Api>
auto defineWithLists(nb::module_ &m, const char *name,
                     std::vector<const char *> names,
                     std::vector<size_t> singles = {}) {
  auto cls = Attribute<Api>::define(m, name);
  for (size_t i = 0; i < names.size(); ++i) {
    bool isSingle = llvm::is_contained(singles, i);
    cls.def_prop_ro(names[i], [=](Attribute<Api> &self) {
      Integers numbers = Api::parameters(self)[i];
      return isSingle ? nb::cast(numbers.front()) : nb::cast(numbers);
    });
  }
  return cls;
}

template <typename Api> void defineSemaphore(nb::module_ &m, const char *name) {
  Type<Api>::define(m, name).def_static(
      "get",
      [](DefaultingPyMlirContext context) {
        return Type<Api>(context->getRef(), Api::get(context->get()));
      },
      contextArgument());
}

} // namespace

NB_MODULE(_tpu, m) {
#define DEFINE_ENUM(Name) defineWithValue<api::Name>(m, #Name);
  MOSAIC_TPU_ENUM_ATTRIBUTES(DEFINE_ENUM)
  defineWithValue<api::VectorLayoutAttr>(m, "VectorLayoutAttr");

  using Space = Attribute<api::MemorySpaceAttr>;
  Space::define(m, "MemorySpaceAttr")
      .def_static("get", Space::get<std::string, std::optional<std::string>>,
                  "value"_a, "owner"_a = nb::none(), contextArgument())
      .def_prop_ro("value", Space::property<api::MemorySpaceAttr::value>)
      .def_prop_ro("owner", Space::property<api::MemorySpaceAttr::owner>);

  using Tiled = Attribute<api::TiledLayoutAttr>;
  Tiled::define(m, "TiledLayoutAttr")
      .def_static(
          "get",
          Tiled::get<std::vector<Integers>, api::TiledLayoutAttr::Strides>,
          "tiles"_a, "strides"_a, contextArgument())
      .def_prop_ro("tiles", Tiled::property<api::TiledLayoutAttr::tiles>)
      .def_prop_ro("strides", Tiled::property<api::TiledLayoutAttr::strides>);

  using Dot = api::DotDimensionNumbersAttr;
  defineWithLists<Dot>(m, "DotDimensionNumbersAttr",
                       {"lhs_contracting", "rhs_contracting", "lhs_free",
                        "rhs_free", "output_order", "lhs_batch", "rhs_batch"})
      .def_static(
          "get",
          [](Integers lhsContracting, Integers rhsContracting, Integers lhsFree,
             Integers rhsFree, Integers outputOrder, Integers lhsBatch,
             Integers rhsBatch, DefaultingPyMlirContext context) {
            return Attribute<Dot>::get<std::vector<Integers>>(
                {lhsContracting, rhsContracting, lhsFree, rhsFree, outputOrder,
                 lhsBatch, rhsBatch},
                context);
          },
          "lhs_contracting"_a, "rhs_contracting"_a, "lhs_free"_a, "rhs_free"_a,
          "output_order"_a, "lhs_batch"_a, "rhs_batch"_a, contextArgument());
  defineWithLists<api::ConvDimensionNumbersAttr>(
      m, "ConvDimensionNumbersAttr",
      {"input_batch", "input_feature", "input_spatial", "kernel_input",
       "kernel_output", "kernel_spatial", "output_batch", "output_feature",
       "output_spatial"},
      /*singles=*/{0, 1, 3, 4, 6, 7});
  defineWithLists<api::ElementWindowAttr>(m, "ElementWindowAttr",
                                          {"pad_low", "pad_high"});

  defineSemaphore<api::SemaphoreType>(m, "SemaphoreType");
  defineSemaphore<api::DMASemaphoreType>(m, "DMASemaphoreType");
  using Exmy = Type<api::Float8EXMYType, PyFloatType>;
  Exmy::define(m, "Float8EXMYType")
      .def_static(
          "get",
          [](PyFloatType &underlying) {
            return Exmy(underlying.getContext(),
                        api::Float8EXMYType::get(underlying));
          },
          "underlying_type"_a)
      .def_prop_ro("underlying_type", [](Exmy &self) {
        return PyType(self.getContext(),
                      api::Float8EXMYType::underlyingType(self))
            .maybeDownCast();
      });
}
