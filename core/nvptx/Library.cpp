// The C functions that Python calls, and what keeps a failure inside them.

#include "core/nvptx/Library.h"

#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/CrashRecoveryContext.h"
#include "llvm/Support/StringSaver.h"
#include "llvm/Support/TargetSelect.h"

#include <mutex>

using namespace mlir;
using namespace mosaic;

/// Takes the result of a call.
using Receive = void (*)(const char *data, size_t size);
/// Takes an error. Its location is in MLIR's syntax.
using Complain = void (*)(const char *location, const char *message);

/// LLVM's options and signal handlers are global, so calls take turns.
static std::mutex oneAtATime;
/// Why LLVM gave up in the current call.
static std::string fatalReason;

[[noreturn]] static void giveUp(const char *reason) {
  fatalReason = reason;
  if (auto *recovery = llvm::CrashRecoveryContext::GetCurrent())
    recovery->HandleExit(1);
  abort();
}

/// The linker sends failed assertions here, so that they are errors too.
extern "C" [[noreturn]] void __wrap___assert_fail(const char *assertion,
                                                  const char *, unsigned,
                                                  const char *) {
  giveUp(assertion);
}

static void initialize() {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    nvptx::registerPasses();
    llvm::install_fatal_error_handler(
        [](void *, const char *reason, bool) { giveUp(reason); });
  });
}

/// Gives `job` the module, and passes on its result or its errors. LLVM ends
/// the process on what it cannot compile, which here only ends the job.
static void serve(StringRef bytecode, Receive receive, Complain complain,
                  function_ref<FailureOr<std::string>(ModuleOp)> job) {
  std::lock_guard<std::mutex> lock(oneAtATime);
  initialize();
  auto work = [&] {
    DialectRegistry registry;
    nvptx::registerDialects(registry);
    MLIRContext context(registry, MLIRContext::Threading::DISABLED);
    // Even a kernel with no nvvm op needs that dialect, or its `nvvm.kernel`
    // is silently ignored and it becomes a plain function.
    context.loadAllAvailableDialects();
    context.printOpOnDiagnostic(false);
    context.getDiagEngine().registerHandler([&](Diagnostic &diagnostic) {
      if (diagnostic.getSeverity() != DiagnosticSeverity::Error)
        return;
      std::string location;
      llvm::raw_string_ostream(location) << diagnostic.getLocation();
      complain(location.c_str(), diagnostic.str().c_str());
    });
    auto module = parseSourceString<ModuleOp>(bytecode, &context);
    if (!module)
      return;
    if (FailureOr<std::string> result = job(*module); succeeded(result))
      receive(result->data(), result->size());
  };
  fatalReason = "it crashed";
  llvm::CrashRecoveryContext::Enable();
  bool hasEnded = llvm::CrashRecoveryContext().RunSafely(work);
  llvm::CrashRecoveryContext::Disable();
  if (!hasEnded)
    complain("loc(unknown)",
             ("LLVM cannot compile this kernel: " + fatalReason).c_str());
}

/// Sets LLVM's global options to these, and all others to their defaults.
static LogicalResult setOptions(StringRef flags, Location location) {
  llvm::BumpPtrAllocator allocator;
  llvm::StringSaver saver(allocator);
  SmallVector<const char *> words = {"llvm"};
  llvm::cl::TokenizeGNUCommandLine(flags, saver, words);
  llvm::cl::ResetAllOptionOccurrences();
  std::string problem;
  llvm::raw_string_ostream stream(problem);
  if (llvm::cl::ParseCommandLineOptions(words.size(), words.data(), "",
                                        &stream))
    return success();
  return emitError(location, problem);
}

#pragma GCC visibility push(default)
extern "C" {

void mosaicListArchitectures(Receive receive) {
  initialize();
  std::string names = nvptx::listArchitectures();
  receive(names.data(), names.size());
}

/// Runs a textual pipeline, and gives the module's new bytecode.
void mosaicRunPasses(const char *bytecode, size_t size, const char *pipeline,
                     Receive receive, Complain complain) {
  serve({bytecode, size}, receive, complain,
        [&](ModuleOp module) -> FailureOr<std::string> {
          PassManager passes(module->getName());
          passes.enableVerifier(false);
          std::string result;
          llvm::raw_string_ostream stream(result);
          if (failed(parsePassPipeline(pipeline, passes, stream)))
            return module.emitError(result);
          if (failed(passes.run(module)) ||
              failed(writeBytecodeToFile(module, stream)))
            return failure();
          return result;
        });
}

/// Gives the PTX of the first op in the module. `flags` are as for `llc`.
void mosaicEmitPTX(const char *bytecode, size_t size, const char *architecture,
                   const char *features, const char *libdevice,
                   const char *flags, Receive receive, Complain complain) {
  serve({bytecode, size}, receive, complain,
        [&](ModuleOp module) -> FailureOr<std::string> {
          if (failed(setOptions(flags, module.getLoc())))
            return failure();
          return nvptx::emitPTX(&module.getBody()->front(),
                                {architecture, features, libdevice});
        });
}

} // extern "C"
#pragma GCC visibility pop
