// MLIR's own language server, with our dialects.

#include "core/bridge/Bridge.h"
#include "dialects/Registration.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/LogicalResult.h"
#include "llvm/Support/raw_ostream.h"

bool mosaic::bridge::serveLanguage(std::vector<std::string> arguments,
                                   std::string version) {
  llvm::cl::SetVersionPrinter([version](llvm::raw_ostream &out) {
    out << "mosaic-lsp-server " << version << "\n";
  });
  std::vector<char *> argv;
  for (std::string &argument : arguments)
    argv.push_back(argument.data());
  mlir::DialectRegistry registry;
  registerAllDialects(registry);
  return succeeded(mlir::MlirLspServerMain(argv.size(), argv.data(), registry));
}
