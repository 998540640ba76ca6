// How the tpu attributes are written in a `<key = value>` list.

#include "dialects/common/KeyValueList.h"
#include "dialects/tpu/Dialect.h"

namespace mosaic::tpu {

static Attribute parseDimensionNumbers(AsmParser &parser, OperationName op) {
  if (op.stripDialect() == "conv")
    return ConvDimensionNumbersAttr::parse(parser, {});
  return DotDimensionNumbersAttr::parse(parser, {});
}

template <typename... Attrs>
static void addEnums(StringRef word, MLIRContext *context, Readings &readings) {
  auto add = [&](auto attr) {
    using Attr = decltype(attr);
    if (auto value = symbolizeEnum<decltype(attr.getValue())>(word))
      readings.push_back(Attr::get(context, *value));
  };
  (add(Attrs()), ...);
}

ParseResult parseKeyValueList(OpAsmParser &parser, NamedAttrList &attributes,
                              StringRef opName) {
  return mosaic::parseKeyValueList(
      parser, attributes, opName,
      {parseDimensionNumbers,
       addEnums<ContractPrecisionAttr, CoreTypeAttr, PackFormatAttr,
                ReductionKindAttr, RoundingModeAttr>});
}

} // namespace mosaic::tpu
