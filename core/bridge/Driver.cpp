// MlirOptMain in two steps, so that Python can prepare the input in between.

#include "core/bridge/Bridge.h"
#include "core/bridge/CrashGuard.h"
#include "dialects/Registration.h"

#include "mlir/CAPI/IR.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/MemoryBuffer.h"

#include <deque>

using namespace mlir;

namespace {

/// Shows the top op to an observer, before the first pass and after each
/// change.
class Observation : public PassInstrumentation {
public:
  explicit Observation(const mosaic::bridge::Observer &observer)
      : observer(observer) {}

  void runBeforePass(Pass *pass, Operation *op) override {
    if (!std::exchange(hasBegun, true))
      isSound = observer(wrap(top(op)), "");
    before.push_back(OperationFingerPrint(op));
  }

  /// The passes that only hold nested pipelines have no argument.
  void runAfterPass(Pass *pass, Operation *op) override {
    StringRef name = pass->getArgument();
    bool isChanged = before.pop_back_val() != OperationFingerPrint(op);
    if (isSound && isChanged && !name.empty())
      isSound = observer(wrap(top(op)), name.str());
    if (!isSound)
      signalPassFailure(pass);
  }

private:
  static Operation *top(Operation *op) {
    return op->getParentOp() ? top(op->getParentOp()) : op;
  }

  const mosaic::bridge::Observer &observer;
  SmallVector<OperationFingerPrint> before;
  bool hasBegun = false, isSound = true;
};

/// Fails a nested pipeline on a serialized module. Such a module has no
/// `func.func`, so the pipeline would silently do nothing.
struct EnvelopeCheck : PassInstrumentation {
  void runAfterPass(Pass *pass, Operation *op) override {
    if (!pass->getArgument().empty() || op->getNumRegions() != 1)
      return;
    for (Operation &inner : op->getRegion(0).getOps()) {
      StringRef name = inner.getName().getStringRef();
      if (name.starts_with("stable_mosaic") && name.ends_with(".func.func")) {
        emitError(op->getLoc(), "the module is serialized, so a pass on "
                                "functions finds none; put --mosaic-serde "
                                "before that pass");
        return signalPassFailure(pass);
      }
    }
  }
};

} // namespace

static DialectRegistry &driverRegistry() {
  static DialectRegistry registry;
  return registry;
}

void mosaic::bridge::registerDialects(MlirDialectRegistry registry) {
  mosaic::registerAllDialects(*unwrap(registry));
}

mosaic::bridge::CommandLine
mosaic::bridge::parseCommandLine(std::vector<std::string> arguments,
                                 std::vector<FlagSpec> flags,
                                 std::string version) {
  llvm::cl::SetVersionPrinter([version](llvm::raw_ostream &out) {
    out << "mosaic-opt " << version
        << "\nLLVM version " LLVM_VERSION_STRING "\n";
  });
  static std::vector<FlagSpec> specs = std::move(flags);
  static std::deque<llvm::cl::list<std::string>> accepted;
  for (const auto &[name, value, help] : specs)
    accepted.emplace_back(
        StringRef(name), llvm::cl::value_desc(value), llvm::cl::desc(help),
        value.empty() ? llvm::cl::ValueDisallowed : llvm::cl::ValueRequired);

  // Pass options keep pointing into the arguments.
  static std::vector<std::string> kept = std::move(arguments);
  std::vector<char *> argv;
  for (std::string &argument : kept)
    argv.push_back(argument.data());
  registerAllDialects(driverRegistry());
  auto [input, output] = registerAndParseCLIOptions(
      argv.size(), argv.data(), "Mosaic optimizer driver\n", driverRegistry());
  auto config = MlirOptMainConfig::createFromCLOptions();
  CommandLine parsed = {input,
                        output,
                        !config.shouldShowDialects() &&
                            !config.shouldListPasses(),
                        {}};
  for (const llvm::cl::list<std::string> &flag : accepted)
    parsed.values[flag.ArgStr.str()].assign(flag.begin(), flag.end());
  return parsed;
}

bool mosaic::bridge::runDriver(std::string_view source, std::string_view name,
                               std::string *captured,
                               const Observer &observer) {
  auto plain = MlirOptMainConfig::createFromCLOptions(), config = plain;
  config.setPassPipelineSetupFn([&](PassManager &manager) {
    manager.addInstrumentation(trackPassesForCrashes());
    manager.addInstrumentation(std::make_unique<EnvelopeCheck>());
    if (observer) {
      manager.getContext()->disableMultithreading();
      manager.addInstrumentation(std::make_unique<Observation>(observer));
    }
    return plain.setupPassPipeline(manager);
  });
  std::string unused;
  llvm::raw_string_ostream capture(captured ? *captured : unused);
  llvm::raw_ostream &output =
      captured ? static_cast<llvm::raw_ostream &>(capture) : llvm::outs();
  LogicalResult result =
      MlirOptMain(output, llvm::MemoryBuffer::getMemBuffer(source, name),
                  driverRegistry(), config);
  llvm::outs().flush();
  if (std::error_code error = llvm::outs().error()) {
    llvm::outs().clear_error();
    llvm::errs() << "<stdout>: error: " << error.message() << "\n";
    return false;
  }
  return succeeded(result);
}
