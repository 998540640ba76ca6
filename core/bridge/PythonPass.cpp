// An ordinary MLIR pass whose name, options and body are given at run time.

#include "core/bridge/Bridge.h"
#include "dialects/Registration.h"

#include "mlir/CAPI/IR.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/Passes.h"

#include <deque>

using namespace mlir;
using namespace mosaic::bridge;

namespace {

struct Registration {
  PassSpec spec;
  SelfOwningTypeID id;
};

class PythonPass : public Pass {
public:
  explicit PythonPass(const Registration &registration)
      : Pass(registration.id, StringRef(registration.spec.anchor)),
        registration(registration) {
    for (const auto &[name, type, initial, help] : registration.spec.options)
      options.emplace_back(*this, name, llvm::cl::desc(help),
                           llvm::cl::value_desc(type), llvm::cl::init(initial),
                           type == "bool" ? llvm::cl::ValueOptional
                                          : llvm::cl::ValueRequired);
  }

  StringRef getName() const override { return registration.spec.name; }
  StringRef getArgument() const override { return registration.spec.name; }
  StringRef getDescription() const override {
    return registration.spec.summary;
  }

  /// A pass may not load dialects as it runs, and Python may build any op.
  void getDependentDialects(DialectRegistry &registry) const override {
    mosaic::registerCommonDialects(registry);
  }

  LogicalResult initializeOptions(
      StringRef text,
      function_ref<LogicalResult(const Twine &)> errorHandler) override {
    if (failed(Pass::initializeOptions(text, errorHandler)))
      return failure();
    std::string problem = registration.spec.check(values());
    return problem.empty() ? success() : errorHandler(problem);
  }

  OptionValues values() const {
    OptionValues result;
    for (const Option<std::string> &option : options)
      result[option.ArgStr.str()] = option.getValue();
    return result;
  }

private:
  void runOnOperation() override {
    if (!registration.spec.run(wrap(getOperation()), values()))
      signalPassFailure();
  }

  bool canScheduleOn(RegisteredOperationName name) const override {
    return name.getStringRef() == registration.spec.anchor;
  }

  std::unique_ptr<Pass> clonePass() const override {
    return std::make_unique<PythonPass>(registration);
  }

  const Registration &registration;
  std::deque<Option<std::string>> options;
};

} // namespace

void mosaic::bridge::registerPass(PassSpec spec) {
  // Never freed: MLIR's registry outlives the Python interpreter.
  auto *registration = new Registration{std::move(spec), {}};
  mlir::registerPass(
      [registration] { return std::make_unique<PythonPass>(*registration); });
}

void mosaic::bridge::registerPipeline(
    PassSpec spec, std::function<std::string(const OptionValues &)> expand) {
  auto *registration = new Registration{std::move(spec), {}};
  auto build = [=](OpPassManager &manager, StringRef text,
                   function_ref<LogicalResult(const Twine &)> errorHandler) {
    PythonPass options(*registration); // Only to read them.
    if (failed(options.initializeOptions(text, errorHandler)))
      return failure();
    return parsePassPipeline(expand(options.values()), manager);
  };
  auto describe = [=](function_ref<void(const detail::PassOptions &)> show) {
    detail::PassOptions all;
    std::deque<detail::PassOptions::Option<std::string>> options;
    for (const auto &[name, type, initial, help] : registration->spec.options)
      options.emplace_back(all, name, llvm::cl::desc(help),
                           llvm::cl::value_desc(type));
    show(all);
  };
  registerPassPipeline(registration->spec.name, registration->spec.summary,
                       build, describe);
}

bool mosaic::bridge::isRegisteredPass(std::string_view name) {
  return PassInfo::lookup(name) || PassPipelineInfo::lookup(name);
}

void mosaic::bridge::registerUpstreamPasses() { registerTransformsPasses(); }
