#include "dialects/triton/tt/Dialect.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

#include "dialects/triton/tt/Dialect.cpp.inc"
#include "dialects/triton/tt/Enums.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/triton/tt/Types.cpp.inc"

namespace mosaic::tt {

void TTDialect::initialize() {
  addAttributesAndTypes();
  addFunctionOps();
  addMemoryOps();
  addTensorOps();
}

void TTDialect::addAttributesAndTypes() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "dialects/triton/tt/Types.cpp.inc"
      >();
}

Type DescriptorType::parse(AsmParser &parser) {
  SmallVector<int64_t> shape;
  Type type;
  Attribute encoding;
  if (parser.parseLess() ||
      parser.parseDimensionList(shape, /*allowDynamic=*/false) ||
      parser.parseType(type) ||
      (succeeded(parser.parseOptionalComma()) &&
       parser.parseAttribute(encoding)) ||
      parser.parseGreater())
    return {};
  auto block = dyn_cast<RankedTensorType>(type);
  if (!shape.empty() && type.isIntOrFloat())
    block = RankedTensorType::get(shape, type, encoding);
  else if (!shape.empty() || encoding || !block || !block.hasStaticShape()) {
    parser.emitError(parser.getNameLoc(), "expected the type of a block");
    return {};
  }
  return get(parser.getContext(), block, /*is_bare=*/!shape.empty());
}

void DescriptorType::print(AsmPrinter &printer) const {
  if (!getIsBare()) {
    printer << '<' << getBlock() << '>';
    return;
  }
  printer << '<';
  printer.printDimensionList(getBlock().getShape());
  printer << 'x' << getBlock().getElementType();
  if (Attribute encoding = getBlock().getEncoding())
    printer << ", " << encoding;
  printer << '>';
}

static Type withElements(Type like, Type element) {
  auto tensor = dyn_cast<RankedTensorType>(like);
  return tensor ? tensor.clone(element) : element;
}

Type pointeesOf(Type pointers) {
  auto pointer = dyn_cast<PointerType>(getElementTypeOrSelf(pointers));
  bool isValid =
      pointer && TensorType::isValidElementType(pointer.getPointee());
  return isValid ? withElements(pointers, pointer.getPointee()) : pointers;
}

Type maskOf(Type type) {
  return withElements(type, IntegerType::get(type.getContext(), 1));
}

bool haveOneLayout(Operation *op) {
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  return llvm::all_equal(llvm::map_to_vector(types, maskOf));
}

ArrayRef<int64_t> shapeOf(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? tensor.getShape() : ArrayRef<int64_t>();
}

LogicalResult verifyProduct(Operation *op, RankedTensorType a,
                            RankedTensorType b, RankedTensorType c) {
  int64_t rank = c.getRank();
  if (a.getRank() != rank || b.getRank() != rank || rank < 2 || rank > 3)
    return op->emitOpError("needs operands that all have rank 2, or all 3");
  int64_t rows = rank - 2, columns = rank - 1;
  if (a.getDimSize(columns) != b.getDimSize(rows))
    return op->emitOpError("has a K of ")
           << a.getDimSize(columns) << " in `a`, but of " << b.getDimSize(rows)
           << " in `b`";
  if (a.getShape().drop_back() != c.getShape().drop_back() ||
      b.getDimSize(columns) != c.getDimSize(columns) ||
      b.getShape().drop_back(2) != c.getShape().drop_back(2))
    return op->emitOpError("needs an accumulator in the shape of `a @ b`");
  if (!a.getElementType().isIntOrFloat() ||
      !b.getElementType().isIntOrFloat() ||
      a.getElementTypeBitWidth() != b.getElementTypeBitWidth())
    return op->emitOpError("needs numbers of one width in `a` and `b`");
  return success();
}

LogicalResult verifyPermutation(Operation *op, ArrayRef<int32_t> order,
                                ArrayRef<int64_t> source,
                                ArrayRef<int64_t> result) {
  SmallVector<int64_t> dims(order);
  if (dims.size() != source.size() || !isPermutationVector(dims))
    return op->emitOpError("needs an order that names each dimension once");
  if (ArrayRef<int64_t>(applyPermutation(source, dims)) != result)
    return op->emitOpError("needs a result with the permuted shape");
  return success();
}

LogicalResult verifyBlock(Operation *op, DescriptorType descriptor,
                          size_t indexCount, RankedTensorType block) {
  RankedTensorType own = descriptor.getBlock();
  if (indexCount != own.getShape().size())
    return op->emitOpError("needs an index for each of ")
           << own.getRank() << " dimensions";
  if (!block.getElementType().isIntOrFloat() ||
      !own.getElementType().isIntOrFloat() ||
      block.getElementTypeBitWidth() != own.getElementTypeBitWidth() ||
      block.getNumElements() != own.getNumElements())
    return op->emitOpError("needs the elements of its descriptor's block");
  return success();
}

} // namespace mosaic::tt
