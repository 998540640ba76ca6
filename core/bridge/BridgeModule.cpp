// The Python face of Bridge.h: `mosaic_opt.mlir._mlir_libs._bridge`.

#include "core/bridge/Bridge.h"

#include "mlir/Bindings/Python/IRCore.h"
#include "mlir/Bindings/Python/Nanobind.h"

#include <nanobind/stl/map.h>

namespace nb = nanobind;
using namespace mlir::python::MLIR_BINDINGS_PYTHON_DOMAIN;
using namespace mosaic;

static std::string_view view(const nb::bytes &bytes) {
  return {bytes.c_str(), bytes.size()};
}

static nb::bytes toBytes(const std::string &text) {
  return nb::bytes(text.data(), text.size());
}

static nb::object wrapOperation(MlirOperation op) {
  PyMlirContextRef context =
      PyMlirContext::forContext(mlirOperationGetContext(op));
  // A wrapper that nobody else holds was made just now, for a context of the
  // driver's. It would destroy that context when it dies, so it never does.
  if (context.getRefCount() == 1)
    context.getObject().release();
  return PyOperation::forOperation(context, op).releaseObject();
}

/// Calls into Python from MLIR, which exceptions must not unwind.
template <typename Result, typename Call>
static Result callPython(Result onError, Call call) {
  nb::gil_scoped_acquire gil;
  try {
    return nb::cast<Result>(call());
  } catch (nb::python_error &error) {
    error.discard_as_unraisable("a Python pass");
  } catch (const std::exception &error) {
    PySys_FormatStderr("error: in a Python pass: %s\n", error.what());
  }
  return onError;
}

/// Plain handles can be copied without the GIL. They live for ever.
static auto textFromOptions(nb::callable function) {
  return [handle = function.release()](const bridge::OptionValues &values) {
    return callPython(std::string("bad options"),
                      [&] { return handle(values); });
  };
}

static void registerPass(std::string name, std::string summary,
                         std::string anchor,
                         std::vector<bridge::OptionSpec> options,
                         nb::callable check, nb::callable runPass) {
  bridge::registerPass(
      {name, summary, anchor, options, textFromOptions(check),
       [run = runPass.release()](MlirOperation op,
                                 const bridge::OptionValues &values) {
         return callPython(false,
                           [&] { return run(wrapOperation(op), values); });
       }});
}

static void registerPipeline(std::string name, std::string summary,
                             std::vector<bridge::OptionSpec> options,
                             nb::callable check, nb::callable expand) {
  bridge::registerPipeline(
      {name, summary, {}, options, textFromOptions(check), {}},
      textFromOptions(expand));
}

template <auto find, typename... Arguments>
static nb::list listOps(PyOperation &root, Arguments... arguments) {
  nb::list ops;
  for (MlirOperation op : find(root, arguments...))
    ops.append(PyOperation::forOperation(root.getContext(), op).getObject());
  return ops;
}

static void defineOpWriter(nb::module_ &m) {
  using bridge::OpWriter;
  nb::class_<OpWriter>(m, "OpWriter")
      .def(nb::init<>())
      .def("add_value",
           [](OpWriter &self, PyValue &value) { return self.addValue(value); })
      .def(
          "add_form",
          [](OpWriter &self, std::string name, const std::vector<PyType> &types,
             PyAttribute &attributes, PyOperation *model) {
            return self.addForm({name,
                                 {types.begin(), types.end()},
                                 attributes,
                                 model ? model->get() : MlirOperation{}});
          },
          nb::arg("name"), nb::arg("types"), nb::arg("attributes"),
          nb::arg("model").none())
      .def("move_before",
           [](OpWriter &self, PyOperation &op, PyLocation &location) {
             self.moveBefore(op, location);
           })
      .def("create", &OpWriter::create)
      .def("replace_uses", [](OpWriter &self, PyValue &old, size_t number) {
        self.replaceUses(old, number);
      });
}

NB_MODULE(_bridge, m) {
  nb::set_leak_warnings(false);
  bridge::registerUpstreamPasses();

  m.def("register_dialects", [](PyDialectRegistry &registry) {
    bridge::registerDialects(registry);
  });
  m.def("register_pass", registerPass);
  m.def("register_pipeline", registerPipeline);
  m.def("is_registered_pass", bridge::isRegisteredPass);

  m.def("parse_command_line",
        [](const std::vector<nb::bytes> &argv,
           std::vector<bridge::FlagSpec> flags, std::string version) {
          std::vector<std::string> arguments;
          for (const nb::bytes &argument : argv)
            arguments.emplace_back(view(argument));
          bridge::CommandLine parsed =
              bridge::parseCommandLine(arguments, flags, version);
          std::map<std::string, std::vector<nb::bytes>> values;
          for (const auto &[flag, texts] : parsed.values)
            for (const std::string &text : texts)
              values[flag].push_back(toBytes(text));
          return nb::make_tuple(toBytes(parsed.input), toBytes(parsed.output),
                                parsed.needsInput, values);
        });
  m.def(
      "run_driver",
      [](nb::bytes source, nb::bytes name, bool capture,
         std::optional<nb::callable> observe) {
        bridge::Observer observer;
        if (observe)
          observer = [&](MlirOperation op, const std::string &pass) {
            return callPython(
                false, [&] { return (*observe)(wrapOperation(op), pass); });
          };
        std::string output;
        std::string_view text = view(source), label = view(name);
        bool succeeded;
        {
          nb::gil_scoped_release release;
          succeeded = bridge::runDriver(text, label,
                                        capture ? &output : nullptr, observer);
        }
        return nb::make_tuple(succeeded, toBytes(output));
      },
      nb::arg("source"), nb::arg("name"), nb::arg("capture"),
      nb::arg("observe").none());

  m.def("serve_language",
        [](const std::vector<nb::bytes> &argv, std::string version) {
          std::vector<std::string> arguments;
          for (const nb::bytes &argument : argv)
            arguments.emplace_back(view(argument));
          return bridge::serveLanguage(arguments, version);
        });

  m.def("report_crashes",
        [](nb::bytes name) { bridge::reportCrashes(view(name)); });

  m.def("parse_module",
        [](PyMlirContext &context, nb::bytes source,
           nb::bytes name) -> nb::object {
          MlirOperation module =
              bridge::parseModule(context.get(), view(source), view(name));
          if (mlirOperationIsNull(module))
            return nb::none();
          return PyOperation::createDetached(context.getRef(), module)
              .getObject();
        });
  m.def("emit_error",
        [](PyLocation &location, const std::string &message,
           const std::vector<std::pair<PyLocation, std::string>> &notes) {
          bridge::emitError(location, message, {notes.begin(), notes.end()});
        });
  m.def("constant_bits", [](PyAttribute &attribute) {
    std::vector<uint64_t> words = bridge::constantBits(attribute);
    return nb::bytes(words.data(), words.size() * sizeof(uint64_t));
  });
  m.def("enum_case",
        [](PyAttribute &attribute) { return bridge::enumCase(attribute); });
  m.def("inner_attributes", [](PyAttribute &attribute) {
    nb::list found;
    for (MlirAttribute inner : bridge::innerAttributes(attribute))
      found.append(PyAttribute(attribute.getContext(), inner).maybeDownCast());
    return found;
  });
  m.def("inner_types", [](PyType &type) {
    nb::list found;
    for (MlirType inner : bridge::innerTypes(type))
      found.append(PyType(type.getContext(), inner).maybeDownCast());
    return found;
  });
  m.def("attribute_number", [](PyAttribute &attribute) {
    return bridge::attributeNumber(attribute);
  });
  m.def("type_number", [](PyType &type) { return bridge::typeNumber(type); });
  m.def("operand_effects",
        [](PyOperation &op) { return bridge::operandEffects(op); });
  m.def("nested_ops", listOps<bridge::nestedOps>);
  m.def("named_ops", listOps<bridge::namedOps, std::vector<std::string>>);
  m.def("vector_ops", listOps<bridge::vectorOps>);
  m.def("erase_dead_ops",
        [](PyOperation &root) { bridge::eraseDeadOps(root); });
  m.def("rename", [](PyOperation &op, std::string_view name) {
    std::string refused = bridge::rename(op, name);
    if (refused.empty())
      op.setInvalid();
    return refused;
  });
  defineOpWriter(m);
}
