// The program that tries to parse an input before its caller does.
//
// Its standard input is a socket to core/trial.py. It reads a `Request` and
// then the input from there, parses that in a worker process, and answers with
// a `Verdict` of one byte. It ends when the socket is closed. This program has
// one thread, so it may fork, which its caller may not.

#include "core/bridge/Bridge.h"
#include "dialects/Registration.h"

#include "mlir/IR/AsmState.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Operation.h"
#include "mlir/Parser/Parser.h"

#include <csignal>

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace mlir;

namespace {

/// The size of an input, and the limits on parsing it.
struct Request {
  uint64_t size, maxNesting, cpuSeconds, wallSeconds, memoryBytes;
};

/// These are also the worker's exit statuses. None is 0, so that a status that
/// was lost cannot pass for success.
enum class Verdict : char {
  Survived = 'S',
  TooDeep = 'D',
  Crashed = 'C',
  TimedOut = 'T',
  NotTried = 'N',
};

} // namespace

static void lowerLimit(int resource, rlim_t value) {
  rlimit limit;
  getrlimit(resource, &limit);
  limit.rlim_cur = limit.rlim_max = std::min(value, limit.rlim_cur);
  setrlimit(resource, &limit);
}

static void limitResources(const Request &request) {
  lowerLimit(RLIMIT_AS, request.memoryBytes);
  lowerLimit(RLIMIT_CPU, request.cpuSeconds);
  lowerLimit(RLIMIT_CORE, 0);
  alarm(request.wallSeconds);
  // The caller parses with part of its stack in use, so the worker gets less.
  rlimit stack;
  getrlimit(RLIMIT_STACK, &stack);
  lowerLimit(RLIMIT_STACK, std::min<rlim_t>(stack.rlim_cur, 8 << 20) / 4 * 3);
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

/// The worker's job. It frees nothing, since the process ends next. Input that
/// MLIR refuses in an orderly way has survived.
static Verdict parseAndPrint(const std::string &source, unsigned maxNesting,
                             MLIRContext &context) {
  auto *top = new Block;
  ParserConfig config(&context, /*verifyAfterParse=*/false);
  if (failed(parseSourceString(source, top, config)))
    return Verdict::Survived;
  if (nestsDeeperThan(*top, maxNesting))
    return Verdict::TooDeep;
  for (Operation &op : *top)
    op.print(llvm::nulls(), OpPrintingFlags().enableDebugInfo());
  return Verdict::Survived;
}

static Verdict tryInWorker(const std::string &source, const Request &request,
                           MLIRContext &context) {
  pid_t worker = fork();
  if (worker == 0) {
    close(STDIN_FILENO);
    limitResources(request);
    _exit(static_cast<int>(parseAndPrint(source, request.maxNesting, context)));
  }
  int status;
  if (worker < 0 || waitpid(worker, &status, 0) != worker)
    return Verdict::NotTried;
  if (WIFSIGNALED(status))
    return WTERMSIG(status) == SIGALRM ? Verdict::TimedOut : Verdict::Crashed;
  auto verdict = static_cast<Verdict>(WEXITSTATUS(status));
  if (verdict == Verdict::Survived || verdict == Verdict::TooDeep)
    return verdict;
  return Verdict::Crashed;
}

/// Returns false if the socket is closed first.
static bool receive(void *buffer, size_t size) {
  for (char *next = static_cast<char *>(buffer); size > 0;) {
    ssize_t count = recv(STDIN_FILENO, next, size, MSG_WAITALL);
    if (count <= 0)
      return false;
    next += count;
    size -= count;
  }
  return true;
}

int mosaic::bridge::serveTrials() {
  DialectRegistry registry;
  mosaic::registerAllDialects(registry);
  // Each worker has its own copy of this context, as it is now.
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.allowUnregisteredDialects();
  context.getDiagEngine().registerHandler([](Diagnostic &) {});

  Request request;
  while (receive(&request, sizeof request)) {
    std::string source(request.size, '\0');
    if (!receive(source.data(), source.size()))
      return 1;
    Verdict verdict = tryInWorker(source, request, context);
    if (send(STDIN_FILENO, &verdict, sizeof verdict, MSG_NOSIGNAL) < 0)
      return 1;
  }
  return 0;
}
