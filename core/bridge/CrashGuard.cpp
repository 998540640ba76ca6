// Turns a crash of the `mosaic-opt` command into an error and status 1.
//
// MLIR's parser trusts its input, so a crash while parsing is the input's
// fault. Once the module is parsed and verified, a crash is a bug in a pass or
// in our C++, and the message says where to look.

#include "core/bridge/CrashGuard.h"
#include "core/bridge/Bridge.h"

#include "mlir/Pass/Pass.h"
#include "llvm/Support/Path.h"

#include <atomic>
#include <csignal>
#include <cstring>

#include <unistd.h>

using namespace mlir;

/// The name of the input, once crashes are reported.
static const char *guardedInput = nullptr;
/// The assertion that failed, with its file and line.
static char failedCheck[1024];
static std::atomic<bool> isParsed = false;
/// The pass that this thread is running. A signal handler cannot allocate, so
/// the name is kept in place.
static thread_local char runningPass[128];

// The linker sends every failed assert() in the library here.
extern "C" {
[[noreturn]] void __real___assert_fail(const char *, const char *, unsigned,
                                       const char *);
[[noreturn]] void __wrap___assert_fail(const char *check, const char *file,
                                       unsigned line, const char *function) {
  if (!guardedInput)
    __real___assert_fail(check, file, line, function);
  snprintf(failedCheck, sizeof failedCheck, "%s, at %s:%u", check,
           llvm::sys::path::filename(file).data(), line);
  abort();
}
}

static void say(std::initializer_list<const char *> texts) {
  for (const char *text : texts)
    if (write(STDERR_FILENO, text, strlen(text)) < 0)
      return;
}

static void blameInput() {
  say({guardedInput, ": error: MLIR cannot process this input: "});
  if (*failedCheck)
    say({"it breaks the rule ", failedCheck, "\n"});
  else
    say({"it is malformed or nested too deeply\n"});
}

static void blameOurselves(int signalNumber) {
  say({guardedInput, ": error: internal error "});
  if (*runningPass)
    say({"in the pass ", runningPass, ": "});
  else
    say({"after the input was parsed: "});
  if (*failedCheck)
    say({"an assertion failed: ", failedCheck, "\n"});
  else
    say({"the process crashed (", strsignal(signalNumber), ")\n"});
  say({guardedInput, ": note: unless a pass of your own is at fault, this is a "
                     "bug in mosaic-opt; please report it with the input\n"});
}

static void exitWithError(int signalNumber) {
  if (isParsed)
    blameOurselves(signalNumber);
  else
    blameInput();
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
  for (int number : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV})
    sigaction(number, &action, nullptr);
  // Python's handler for Ctrl-C would wait for MLIR to return.
  signal(SIGINT, [](int) { _exit(128 + SIGINT); });
}

namespace {

/// The driver makes a pass manager after it has parsed a module, and keeps it
/// until that module is printed. So this lives just when no parsing goes on.
struct PassTracker : PassInstrumentation {
  PassTracker() {
    isParsed = true;
    *runningPass = 0;
  }
  ~PassTracker() override { isParsed = false; }

  void runBeforePass(Pass *pass, Operation *) override {
    StringRef name = pass->getArgument();
    snprintf(runningPass, sizeof runningPass, "%.*s",
             static_cast<int>(name.size()), name.data());
  }
  void runAfterPass(Pass *, Operation *) override { *runningPass = 0; }
};

} // namespace

std::unique_ptr<PassInstrumentation> mosaic::trackPassesForCrashes() {
  return std::make_unique<PassTracker>();
}
