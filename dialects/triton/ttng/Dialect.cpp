#include "dialects/triton/ttng/Dialect.h"

#include "llvm/ADT/TypeSwitch.h"

#include "dialects/triton/ttng/Dialect.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/triton/ttng/Attributes.cpp.inc"

namespace mosaic::ttng {
namespace {

struct Aliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attribute, raw_ostream &name) const override {
    if (!isa<TensorMemoryEncodingAttr>(attribute))
      return AliasResult::NoAlias;
    name << "tmem";
    return AliasResult::FinalAlias;
  }
};

} // namespace

void TTNGDialect::initialize() {
  addAttributesAndTypes();
  addHardwareOps();
  addInterfaces<Aliases>();
}

void TTNGDialect::addAttributesAndTypes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dialects/triton/ttng/Attributes.cpp.inc"
      >();
}

ParseResult parseToken(OpAsmParser &parser, std::optional<Unresolved> &earlier,
                       Type &token) {
  if (failed(parser.parseOptionalLSquare()))
    return success();
  token = ttg::AsyncTokenType::get(parser.getContext());
  if (succeeded(parser.parseOptionalRSquare()))
    return success();
  return failure(parser.parseOperand(earlier.emplace()) ||
                 parser.parseRSquare());
}

void printToken(OpAsmPrinter &printer, Operation *, Value earlier, Type token) {
  if (!token)
    return;
  printer << '[';
  if (earlier)
    printer << earlier;
  printer << ']';
}

ParseResult parseBarriers(OpAsmParser &parser,
                          SmallVectorImpl<Unresolved> &barriers,
                          SmallVectorImpl<Unresolved> &predicates) {
  while (succeeded(parser.parseOptionalComma()))
    if (parser.parseOperand(barriers.emplace_back()) || parser.parseLSquare() ||
        parser.parseOperand(predicates.emplace_back()) || parser.parseRSquare())
      return failure();
  return success();
}

void printBarriers(OpAsmPrinter &printer, Operation *, OperandRange barriers,
                   OperandRange predicates) {
  for (auto [barrier, predicate] : llvm::zip(barriers, predicates))
    printer << ", " << barrier << '[' << predicate << ']';
}

} // namespace mosaic::ttng
