#include "dialects/common/KeyValueList.h"
#include "dialects/common/Verification.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace mosaic {

static void addIntegers(int64_t value, Builder &builder, Readings &readings) {
  readings.push_back(builder.getI64IntegerAttr(value));
  if (llvm::isInt<32>(value) || llvm::isUInt<32>(value))
    readings.push_back(builder.getI32IntegerAttr(value));
  if (llvm::isInt<32>(value))
    readings.push_back(builder.getSI32IntegerAttr(value));
}

/// Reads the rest of a list, after its `[`.
static ParseResult parseList(AsmParser &parser, Readings &readings) {
  SmallVector<int64_t> integers;
  SmallVector<bool> booleans;
  auto parseElement = [&]() -> ParseResult {
    StringRef word;
    if (failed(parser.parseOptionalKeyword(&word, {"true", "false"})))
      return parser.parseInteger(integers.emplace_back());
    booleans.push_back(word == "true");
    return success();
  };
  if (failed(parser.parseOptionalRSquare()) &&
      (parser.parseCommaSeparatedList(parseElement) || parser.parseRSquare()))
    return failure();

  Builder &builder = parser.getBuilder();
  if (integers.empty())
    readings.push_back(builder.getDenseBoolArrayAttr(booleans));
  if (booleans.empty())
    readings.push_back(builder.getDenseI64ArrayAttr(integers));
  if (booleans.empty() && llvm::all_of(integers, llvm::isInt<32>))
    readings.push_back(
        builder.getDenseI32ArrayAttr(llvm::to_vector_of<int32_t>(integers)));
  return success();
}

static ParseResult parseValue(AsmParser &parser, OperationName op,
                              const DialectValues &values, Readings &readings) {
  MLIRContext *context = parser.getContext();
  StringRef rest(parser.getCurrentLocation().getPointer(), 1);
  if (rest == "#")
    return parser.parseAttribute(readings.emplace_back());
  if (rest == "<" && values.parseBracketed) {
    readings.push_back(values.parseBracketed(parser, op));
    return success(readings.back() != nullptr);
  }
  if (succeeded(parser.parseOptionalLSquare()))
    return parseList(parser, readings);

  int64_t integer;
  if (rest == "-" || llvm::isDigit(rest[0])) {
    if (parser.parseInteger(integer))
      return failure();
    addIntegers(integer, parser.getBuilder(), readings);
    return success();
  }

  Type type;
  std::string word;
  if (OptionalParseResult isType = parser.parseOptionalType(type);
      isType.has_value()) {
    if (failed(*isType))
      return failure();
    readings.push_back(TypeAttr::get(type));
    llvm::raw_string_ostream(word) << type;
  } else if (parser.parseKeywordOrString(&word)) {
    return failure();
  }
  if (rest != "\"" && (word == "true" || word == "false"))
    readings.push_back(BoolAttr::get(context, word == "true"));
  if (values.addEnums)
    values.addEnums(word, context, readings);
  return success();
}

static ParseResult parseEntry(AsmParser &parser, OperationName op,
                              const DialectValues &values,
                              NamedAttrList &attributes) {
  SMLoc start = parser.getCurrentLocation();
  std::string key;
  if (parser.parseKeywordOrString(&key))
    return failure();
  if (!llvm::is_contained(op.getAttributeNames(), key) ||
      key == "operandSegmentSizes")
    return parser.emitError(start) << "'" << op << "' has no '" << key << "'";

  Readings readings;
  if (parser.parseEqual() || parseValue(parser, op, values, readings))
    return failure();
  for (Attribute reading : readings) {
    NamedAttrList trial;
    trial.append(key, reading);
    if (succeeded(
            op.verifyInherentAttrs(trial, silently(parser.getContext())))) {
      attributes.append(key, reading);
      return success();
    }
  }
  return parser.emitError(start)
         << "this is no value for the '" << key << "' of '" << op << "'";
}

ParseResult parseKeyValueList(OpAsmParser &parser, NamedAttrList &attributes,
                              StringRef opName, const DialectValues &values) {
  SMLoc start = parser.getCurrentLocation();
  if (failed(parser.parseOptionalLess()))
    return success();

  OperationName op(opName, parser.getContext());
  char next = *parser.getCurrentLocation().getPointer();
  auto parseOne = [&] { return parseEntry(parser, op, values, attributes); };
  if (next == '{' ? failed(parser.parseOptionalAttrDict(attributes))
                  : next != '>' && parser.parseCommaSeparatedList(parseOne))
    return failure();
  if (parser.parseGreater() || parser.parseOptionalAttrDict(attributes))
    return failure();
  if (std::optional<NamedAttribute> twice = attributes.findDuplicate())
    return parser.emitError(start) << twice->getName() << " is given twice";
  return success();
}

} // namespace mosaic
