// MlirOptMain in two steps, so that Python can prepare the input in between.

#include "core/Bridge.h"
#include "dialects/Registration.h"

#include "mlir/CAPI/IR.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;

static DialectRegistry &driverRegistry() {
  static DialectRegistry registry;
  return registry;
}

void mosaic::bridge::registerDialects(MlirDialectRegistry registry) {
  mosaic::registerAllDialects(*unwrap(registry));
}

mosaic::bridge::CommandLine
mosaic::bridge::parseCommandLine(std::vector<std::string> arguments) {
  // Python acts on these flags. They are here for --help, and to be accepted.
  static llvm::cl::list<std::string> pythonPasses(
      "load-python-passes", llvm::cl::value_desc("file.py"),
      llvm::cl::desc("Run a Python file that registers passes"));

  static llvm::cl::opt<std::string> kernel(
      "kernel", llvm::cl::value_desc("name"),
      llvm::cl::desc("Among several kernels, the one with this name or number"));

  // Pass options keep pointing into the arguments.
  static std::vector<std::string> kept = std::move(arguments);
  std::vector<char *> argv;
  for (std::string &argument : kept)
    argv.push_back(argument.data());
  registerAllDialects(driverRegistry());
  auto [input, output] = registerAndParseCLIOptions(
      argv.size(), argv.data(), "Mosaic optimizer driver\n", driverRegistry());
  auto config = MlirOptMainConfig::createFromCLOptions();
  return {input, output,
          !config.shouldShowDialects() && !config.shouldListPasses()};
}

bool mosaic::bridge::runDriver(std::string_view source, std::string_view name,
                               std::string *captured) {
  std::string unused;
  llvm::raw_string_ostream capture(captured ? *captured : unused);
  llvm::raw_ostream &output =
      captured ? static_cast<llvm::raw_ostream &>(capture) : llvm::outs();
  LogicalResult result =
      MlirOptMain(output, llvm::MemoryBuffer::getMemBuffer(source, name),
                  driverRegistry(), MlirOptMainConfig::createFromCLOptions());
  llvm::outs().flush();
  if (std::error_code error = llvm::outs().error()) {
    llvm::outs().clear_error();
    llvm::errs() << "<stdout>: error: " << error.message() << "\n";
    return false;
  }
  return succeeded(result);
}
