#include "dialects/triton/ttg/Dialect.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

#include "dialects/triton/ttg/Dialect.cpp.inc"
#include "dialects/triton/ttg/Enums.cpp.inc"

namespace mosaic::ttg {

/// Reads an encoding's `<{key = value, ...}>`.
template <typename Encoding> static Attribute parseFields(AsmParser &parser) {
  DictionaryAttr fields;
  SMLoc start = parser.getCurrentLocation();
  if (parser.parseLess() || parser.parseAttribute(fields) ||
      parser.parseGreater())
    return {};
  return parser.getChecked<Encoding>(start, parser.getContext(), fields);
}

static void printFields(AsmPrinter &printer, DictionaryAttr fields,
                        ArrayRef<StringRef> keys) {
  SmallVector<NamedAttribute> ordered(fields.getValue());
  llvm::stable_sort(ordered, [&](NamedAttribute a, NamedAttribute b) {
    return llvm::find(keys, a.getName()) < llvm::find(keys, b.getName());
  });
  printer << "<{";
  llvm::interleaveComma(ordered, printer, [&](NamedAttribute field) {
    printer.printKeywordOrString(field.getName());
    printer << " = ";
    if (isa<IntegerAttr>(field.getValue()))
      printer.printAttributeWithoutType(field.getValue());
    else
      printer << field.getValue();
  });
  printer << "}>";
}

} // namespace mosaic::ttg

#define GET_ATTRDEF_CLASSES
#include "dialects/triton/ttg/Attributes.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/triton/ttg/Types.cpp.inc"

namespace mosaic::ttg {
namespace {

/// Gives encodings the names that Triton prints them by.
struct Aliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attribute, raw_ostream &name) const override {
    StringRef alias =
        llvm::TypeSwitch<Attribute, StringRef>(attribute)
            .Case([](BlockedAttr) { return "blocked"; })
            .Case([](LinearAttr) { return "linear"; })
            .Case([](SharedMemoryAttr) { return "smem"; })
            .Case<AmdMfmaAttr, AmdWmmaAttr, NvidiaMmaAttr>(
                [](auto) { return "mma"; })
            .Default(StringRef(isShared(attribute) ? "shared" : ""));
    name << alias;
    return alias.empty() ? AliasResult::NoAlias : AliasResult::FinalAlias;
  }
};

struct Encodings : tt::EncodingInterface {
  using EncodingInterface::EncodingInterface;

  Attribute sliced(Attribute parent, int dim) const override {
    Builder builder(parent.getContext());
    return builder.getAttr<SliceAttr>(builder.getDictionaryAttr(
        {{"dim", builder.getI64IntegerAttr(dim)}, {"parent", parent}}));
  }

  std::optional<int64_t> dotOperand(Attribute operand,
                                    Attribute result) const override {
    auto own = dyn_cast_if_present<DotOperandAttr>(operand);
    if (!own || own.getFields().get("parent") != result)
      return std::nullopt;
    return numberIn(own.getFields(), "opIdx");
  }
};

} // namespace

void TTGDialect::initialize() {
  addAttributesAndTypes();
  addSharedOps();
  addInterfaces<Aliases, Encodings>();
}

void TTGDialect::addAttributesAndTypes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dialects/triton/ttg/Attributes.cpp.inc"
      >();
  addTypes<
#define GET_TYPEDEF_LIST
#include "dialects/triton/ttg/Types.cpp.inc"
      >();
}

/// A module's `ttg.num-warps` is what makes it TTGIR, so that is where each of
/// its tensors is checked.
LogicalResult TTGDialect::verifyOperationAttribute(Operation *module,
                                                   NamedAttribute attribute) {
  StringRef name = attribute.getName();
  auto number = dyn_cast<IntegerAttr>(attribute.getValue());
  bool isCount = llvm::is_contained(
      {"ttg.num-warps", "ttg.threads-per-warp", "ttg.num-ctas"}, name);
  if ((isCount || name == "ttg.shared") &&
      (!number || !number.getType().isSignlessInteger(32) ||
       number.getInt() < 0))
    return module->emitError()
           << name << " must be an i32 that is not negative";
  if (isCount &&
      (!llvm::isPowerOf2_64(number.getInt()) || number.getInt() > 64))
    return module->emitError() << name << " must be a power of two, up to 64";
  if (name != "ttg.num-warps" || !isa<ModuleOp>(module))
    return success();

  auto lanes = module->getAttrOfType<IntegerAttr>("ttg.threads-per-warp");
  DenseSet<Type> checked;
  WalkResult walk = module->walk([&](Operation *op) {
    SmallVector<Type> types(op->getResultTypes());
    for (Region &region : op->getRegions())
      for (Block &block : region)
        llvm::append_range(types, block.getArgumentTypes());
    for (Type type : types) {
      auto tensor = dyn_cast<RankedTensorType>(type);
      auto error = [&] { return op->emitOpError("has ") << type << ", "; };
      if (tensor && checked.insert(type).second &&
          failed(verifyTensor(error, tensor,
                              lanes ? lanes.getValue().getLimitedValue() : 32,
                              number.getInt())))
        return WalkResult::interrupt();
    }
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

Type MemDescType::parse(AsmParser &parser) {
  SmallVector<int64_t> shape, allocation;
  Type element;
  Attribute encoding, space;
  if (parser.parseLess() ||
      parser.parseDimensionList(shape, /*allowDynamic=*/false) ||
      parser.parseType(element) || parser.parseComma() ||
      parser.parseAttribute(encoding) || parser.parseComma() ||
      parser.parseAttribute(space))
    return {};
  bool hasMore = succeeded(parser.parseOptionalComma());
  bool isMutable = hasMore && succeeded(parser.parseOptionalKeyword("mutable"));
  if (isMutable)
    hasMore = succeeded(parser.parseOptionalComma());
  if ((hasMore && parser.parseDimensionList(allocation, /*allowDynamic=*/false,
                                            /*withTrailingX=*/false)) ||
      parser.parseGreater())
    return {};
  if (!element.isIntOrFloat() && !isa<tt::PointerType>(element)) {
    parser.emitError(parser.getNameLoc(), "a buffer cannot hold ") << element;
    return {};
  }
  return parser.getChecked<MemDescType>(
      parser.getContext(), RankedTensorType::get(shape, element, encoding),
      RankedTensorType::get(hasMore ? allocation : shape, element), space,
      isMutable);
}

void MemDescType::print(AsmPrinter &printer) const {
  printer << '<';
  printer.printDimensionList(getView().getShape());
  printer << 'x' << getView().getElementType() << ", "
          << getView().getEncoding() << ", " << getSpace()
          << (getIsMutable() ? ", mutable" : "");
  if (getAllocation().getShape() != getView().getShape()) {
    printer << ", ";
    printer.printDimensionList(getAllocation().getShape());
  }
  printer << '>';
}

LogicalResult MemDescType::verify(ErrorStart error, RankedTensorType view,
                                  RankedTensorType allocation, Attribute space,
                                  bool) {
  constexpr double maxElements = 1 << 24;
  for (ArrayRef<int64_t> shape : {view.getShape(), allocation.getShape()}) {
    if (shape.empty() || !shape[0] ||
        !llvm::all_of(shape.drop_front(), llvm::isPowerOf2_64))
      return error()
             << "each size of a buffer but the first must be a power of two";
    if (llvm::product_of(shape, 1.0) > maxElements)
      return error() << "a buffer has at most 2^24 elements";
  }
  if (allocation.getRank() < view.getRank() ||
      !llvm::all_of_zip(view.getShape(),
                        allocation.getShape().take_back(view.getRank()),
                        std::less_equal<>()))
    return error() << "a view must fit into its allocation";
  if (isa<SharedMemoryAttr>(space) && !isShared(view.getEncoding()))
    return error() << "a buffer needs a shared encoding, not "
                   << view.getEncoding();
  int64_t rank = rankOf(view.getEncoding()).value_or(view.getRank());
  if (rank != view.getRank() && rank != view.getRank() - 1)
    return error() << "an encoding of rank " << rank
                   << " does not suit a buffer of rank " << view.getRank();
  return success();
}

} // namespace mosaic::ttg
