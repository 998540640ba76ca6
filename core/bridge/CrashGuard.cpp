// MLIR trusts its input: corrupt bytecode can fail an assertion, follow a wild
// pointer or ask for terabytes. These two guards turn that into an error.

#include "core/bridge/Bridge.h"
#include "dialects/Registration.h"

#include "mlir/IR/AsmState.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Operation.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"

#include <cerrno>
#include <csignal>
#include <cstring>
#include <fstream>

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace mlir;
using mosaic::bridge::Trial;

static constexpr int crashSignals[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL,
                                       SIGSEGV};
static const char *guardedInput = nullptr;
static const char *failedCheck = nullptr;

// The linker sends every failed assert() in the library here.
extern "C" {
[[noreturn]] void __real___assert_fail(const char *, const char *, unsigned,
                                       const char *);
[[noreturn]] void __wrap___assert_fail(const char *check, const char *file,
                                       unsigned line, const char *function) {
  if (!guardedInput)
    __real___assert_fail(check, file, line, function);
  failedCheck = check;
  abort();
}
}

static void exitWithError(int) {
  for (const char *text :
       {guardedInput, ": error: MLIR cannot process this input: ",
        failedCheck ? "it breaks the rule " : "it is malformed or nested ",
        failedCheck ? failedCheck : "too deeply", "\n"})
    if (write(STDERR_FILENO, text, strlen(text)) < 0)
      break;
  _exit(1);
}

void mosaic::bridge::reportCrashes(std::string_view name) {
  guardedInput = strndup(name.data(), name.size());
  static char stack[1 << 16]; // The ordinary one may be what overflowed.
  stack_t alternate = {stack, 0, sizeof stack};
  sigaltstack(&alternate, nullptr);
  struct sigaction action = {};
  action.sa_handler = exitWithError;
  action.sa_flags = SA_ONSTACK;
  for (int number : crashSignals)
    sigaction(number, &action, nullptr);
}

/// Sound input needs under a tenth of these.
static void limitResources(size_t inputSize) {
  rlim_t pagesInUse = 0;
  std::ifstream("/proc/self/statm") >> pagesInUse;
  rlim_t bytes = pagesInUse * getpagesize() + (1 << 30) + 1024 * inputSize;
  rlim_t seconds = 5 + inputSize / 100'000;
  rlimit memory = {bytes, bytes}, time = {seconds, seconds}, none = {0, 0};
  if (pagesInUse)
    setrlimit(RLIMIT_AS, &memory);
  setrlimit(RLIMIT_CPU, &time);
  setrlimit(RLIMIT_CORE, &none);
}

static bool nestsDeeperThan(Block &top, unsigned limit) {
  SmallVector<std::pair<Block *, unsigned>> pending = {{&top, 0}};
  while (!pending.empty()) {
    auto [block, depth] = pending.pop_back_val();
    if (depth > limit)
      return true;
    for (Operation &op : *block)
      for (Region &region : op.getRegions())
        for (Block &inner : region)
          pending.emplace_back(&inner, depth + 1);
  }
  return false;
}

/// The child's work. It frees nothing, since the process ends next.
static Trial parseAndPrint(std::string_view source, unsigned maxNesting) {
  DialectRegistry registry;
  mosaic::registerAllDialects(registry);
  auto *context = new MLIRContext(registry, MLIRContext::Threading::DISABLED);
  context->allowUnregisteredDialects();
  context->getDiagEngine().registerHandler([](Diagnostic &) {});
  auto *top = new Block;
  if (failed(parseSourceString(source, top,
                               ParserConfig(context, /*verify=*/false))))
    return Trial::Survived;
  if (nestsDeeperThan(*top, maxNesting))
    return Trial::TooDeep;
  for (Operation &op : *top)
    op.print(llvm::nulls(), OpPrintingFlags().enableDebugInfo());
  return Trial::Survived;
}

Trial mosaic::bridge::tryParsing(std::string_view source, unsigned maxNesting) {
  pid_t child = fork();
  if (child == 0) {
    for (int number : crashSignals)
      signal(number, SIG_DFL);
    close(STDERR_FILENO);
    limitResources(source.size());
    _exit(static_cast<int>(parseAndPrint(source, maxNesting)));
  }
  // With no child to ask, the caller's own parse decides.
  int status = 0;
  while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
    continue;
  return WIFEXITED(status) ? static_cast<Trial>(WEXITSTATUS(status))
                           : Trial::Crashed;
}
