// What Python needs from MLIR and its bindings do not offer.
//
// This side is built like MLIR, without RTTI or exceptions, so callbacks must
// not throw. BridgeModule.cpp is the side that knows Python.

#ifndef MOSAIC_CORE_BRIDGE_BRIDGE_H
#define MOSAIC_CORE_BRIDGE_BRIDGE_H

#include "mlir-c/IR.h"

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#pragma GCC visibility push(default)
namespace mosaic::bridge {

/// Adds every dialect that our commands read.
void registerDialects(MlirDialectRegistry registry);

/// Adds MLIR's dialect-independent passes to the global registry.
void registerUpstreamPasses();

/// An option's name, type, default and help. Values cross the bridge as text.
using OptionSpec =
    std::tuple<std::string, std::string, std::string, std::string>;
using OptionValues = std::map<std::string, std::string>;

struct PassSpec {
  std::string name;
  std::string summary;
  /// The name of the op that the pass runs on.
  std::string anchor;
  std::vector<OptionSpec> options;
  /// Returns what is wrong with the values, or nothing.
  std::function<std::string(const OptionValues &)> check;
  /// Returns whether the pass succeeded. May be called from any thread.
  std::function<bool(MlirOperation, const OptionValues &)> run;
};

void registerPass(PassSpec spec);

/// Registers a name for the textual pipeline that `expand` gives, on modules.
/// The spec's anchor and `run` are unused.
void registerPipeline(PassSpec spec,
                      std::function<std::string(const OptionValues &)> expand);

bool isRegisteredPass(std::string_view name);

struct CommandLine {
  std::string input;
  std::string output;
  /// False for flags that only list something, such as --show-dialects.
  bool needsInput;
  /// The values of each of Python's flags, in order. A switch that is given has
  /// an empty one.
  std::map<std::string, std::vector<std::string>> values;
};

/// The name of a flag that Python acts on, that of its value (empty for a
/// switch), and its help.
using FlagSpec = std::tuple<std::string, std::string, std::string>;

/// Parses mlir-opt's flags, and the others given. Exits on --help, on
/// --version, which prints `version`, and on a bad flag. Call it once.
CommandLine parseCommandLine(std::vector<std::string> arguments,
                             std::vector<FlagSpec> flags, std::string version);

/// Sees the top op before the first pass, with an empty name, and after each
/// pass that changes it. Returns false to fail that pass.
using Observer = std::function<bool(MlirOperation, const std::string &pass)>;

/// Runs MlirOptMain on `source`, which a NUL must follow. Writes to `captured`,
/// or to stdout if that is null. The observer may be empty.
bool runDriver(std::string_view source, std::string_view name,
               std::string *captured, const Observer &observer);

/// Serves the language server protocol on stdin and stdout, until it is told to
/// exit. `--version` prints `version`.
bool serveLanguage(std::vector<std::string> arguments, std::string version);

/// From now on, a crash ends the process with an error about `name` and
/// status 1. One that comes after `runDriver` has parsed its input is reported
/// as an internal error.
void reportCrashes(std::string_view name);

/// The body of the program `mosaic-trial`, which Trial.cpp describes. Returns
/// its exit status.
int serveTrials();

/// Parses text or bytecode into a module that the caller owns. Null on errors.
MlirOperation parseModule(MlirContext context, std::string_view source,
                          std::string_view name);

void emitError(MlirLocation location, const std::string &message,
               const std::vector<std::pair<MlirLocation, std::string>> &notes);

/// The bits of each element of a scalar or dense constant, in one word each. A
/// splat has one, and any other attribute none.
std::vector<uint64_t> constantBits(MlirAttribute attribute);

/// The name of the case that an enum attribute of an upstream dialect holds.
/// Empty for any other attribute.
std::string enumCase(MlirAttribute attribute);

/// The attributes that are parameters of an attribute, and the types that are
/// parameters of a type, in order.
std::vector<MlirAttribute> innerAttributes(MlirAttribute attribute);
std::vector<MlirType> innerTypes(MlirType type);

/// The one parameter that is a number, of an attribute or a type that a GPU
/// kernel has.
std::optional<int64_t> attributeNumber(MlirAttribute attribute);
int64_t typeNumber(MlirType type);

/// What `op` declares that it does to the memory of its operands: for each
/// effect, the operand's position and whether it is a write, not a read. Null
/// if the op does not declare its effects.
std::optional<std::vector<std::pair<unsigned, bool>>>
operandEffects(MlirOperation op);

/// The ops inside `root`, in pre-order.
std::vector<MlirOperation> nestedOps(MlirOperation root);

/// Those of `nestedOps` that have one of these names.
std::vector<MlirOperation> namedOps(MlirOperation root,
                                    const std::vector<std::string> &names);

/// Those of `nestedOps` that take or give a vector, or hold an op that does.
std::vector<MlirOperation> vectorOps(MlirOperation root);

/// Erases the ops inside `root` that have neither a use nor an effect.
void eraseDeadOps(MlirOperation root);

/// Replaces `op` by one that differs in its name alone. If the new op cannot
/// hold one of the attributes, returns that attribute's name and changes
/// nothing.
std::string rename(MlirOperation op, std::string_view name);

/// Creates many ops, several times as fast as the bindings, which make Python
/// objects for each op and result. Here numbers stand for values and forms.
/// They count from 0, and only those that this writer gave out may be used.
class OpWriter {
public:
  /// All of an op but its operands and its place.
  struct Form {
    std::string name;
    std::vector<MlirType> types;
    /// A dictionary.
    MlirAttribute attributes;
    /// If it is not null, the new op takes this one's regions over.
    MlirOperation model;
  };

  size_t addValue(MlirValue value);
  size_t addForm(Form form);
  /// The ops that follow go ahead of `op`, with this location.
  void moveBefore(MlirOperation op, MlirLocation location);
  /// Returns the number of the first result. The others follow it.
  size_t create(size_t form, const std::vector<size_t> &operands);
  void replaceUses(MlirValue old, size_t number);

private:
  std::vector<MlirValue> values;
  std::vector<Form> forms;
  MlirOperation next = {};
  MlirLocation location = {};
};

} // namespace mosaic::bridge
#pragma GCC visibility pop

#endif // MOSAIC_CORE_BRIDGE_BRIDGE_H
