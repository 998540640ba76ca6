// From the `llvm` dialect to PTX. MLIR's own `gpu-module-to-binary` does the
// same, but whatever links it has NVIDIA's libdevice built in.

#include "core/nvptx/Library.h"

#include "mlir/IR/Diagnostics.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/IPO/Internalize.h"

using namespace llvm;

static Triple triple() { return Triple("nvptx64-nvidia-cuda"); }

static const Target &target() {
  std::string unused;
  return *TargetRegistry::lookupTarget(triple(), unused);
}

/// Keeps LLVM from copying a `bar.sync` into both sides of a branch. MLIR 22
/// has no way to say that inline assembly is convergent.
static void markAssemblyConvergent(Module &module) {
  for (Function &function : module)
    for (Instruction &instruction : instructions(function)) {
      auto *call = dyn_cast<CallInst>(&instruction);
      if (!call || !call->isInlineAsm())
        continue;
      auto *assembly = cast<InlineAsm>(call->getCalledOperand());
      if (assembly->hasSideEffects() ||
          StringRef(assembly->getAsmString()).contains(".sync")) {
        call->setConvergent();
        function.setConvergent();
      }
    }
}

/// Adds the functions that the module calls. Returns what went wrong, if any.
static std::string linkLibrary(Module &module, StringRef path) {
  SMDiagnostic problem;
  std::unique_ptr<Module> library =
      getLazyIRFileModule(path, problem, module.getContext());
  if (!library)
    return problem.getMessage().str();
  library->setTargetTriple(module.getTargetTriple());
  library->setDataLayout(module.getDataLayout());
  auto hide = [](Module &linked, const StringSet<> &added) {
    internalizeModule(linked, [&](const GlobalValue &value) {
      return !added.contains(value.getName());
    });
  };
  bool hasFailed = Linker::linkModules(module, std::move(library),
                                       Linker::LinkOnlyNeeded, hide);
  return hasFailed ? "it cannot be linked" : "";
}

static void optimize(Module &module, TargetMachine &machine) {
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager callGraph;
  ModuleAnalysisManager modules;
  PipelineTuningOptions tuning;
  tuning.SLPVectorization = true;
  PassBuilder builder(&machine, tuning);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(callGraph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, callGraph, modules);
  builder.buildPerModuleDefaultPipeline(OptimizationLevel::O3)
      .run(module, modules);
}

/// Appends each error of LLVM's to the string at `errors`.
static void collectError(const DiagnosticInfo *diagnostic, void *errors) {
  if (diagnostic->getSeverity() != DS_Error)
    return;
  raw_string_ostream stream(*static_cast<std::string *>(errors));
  DiagnosticPrinterRawOStream printer(stream);
  diagnostic->print(printer);
}

std::string mosaic::nvptx::listArchitectures() {
  std::unique_ptr<MCSubtargetInfo> info(
      target().createMCSubtargetInfo(triple(), "", ""));
  std::string names;
  for (const SubtargetSubTypeKV &processor :
       info->getAllProcessorDescriptions())
    names += std::string(processor.Key) + "\n";
  return names;
}

mlir::FailureOr<std::string> mosaic::nvptx::emitPTX(mlir::Operation *op,
                                                    const Machine &machine) {
  LLVMContext context;
  std::string errors;
  context.setDiagnosticHandlerCallBack(collectError, &errors);
  std::unique_ptr<Module> module = mlir::translateModuleToLLVMIR(op, context);
  if (!module)
    return mlir::failure();

  std::unique_ptr<TargetMachine> compiler(target().createTargetMachine(
      triple(), machine.architecture, machine.features, TargetOptions(),
      std::nullopt, std::nullopt, CodeGenOptLevel::Aggressive));
  module->setTargetTriple(triple());
  module->setDataLayout(compiler->createDataLayout());
  markAssemblyConvergent(*module);
  if (!machine.libdevice.empty()) {
    std::string problem = linkLibrary(*module, machine.libdevice);
    if (!problem.empty())
      return mlir::emitError(op->getLoc())
             << "cannot use " << machine.libdevice << ": " << problem;
  }
  optimize(*module, *compiler);

  SmallString<0> text;
  raw_svector_ostream stream(text);
  legacy::PassManager passes;
  compiler->addPassesToEmitFile(passes, stream, nullptr,
                                CodeGenFileType::AssemblyFile);
  passes.run(*module);
  if (!errors.empty())
    return mlir::emitError(op->getLoc())
           << "LLVM cannot compile this kernel: " << errors;
  return std::string(text);
}
