#include "dialects/triton/tt/Dialect.h"

#include "mlir/Interfaces/FunctionImplementation.h"

#define GET_OP_CLASSES
#include "dialects/triton/tt/FunctionOps.h.inc"
#define GET_OP_CLASSES
#include "dialects/triton/tt/FunctionOps.cpp.inc"

namespace mosaic::tt {

void TTDialect::addFunctionOps() {
  addOperations<
#define GET_OP_LIST
#include "dialects/triton/tt/FunctionOps.cpp.inc"
      >();
}

ParseResult FuncOp::parse(OpAsmParser &parser, OperationState &state) {
  auto makeType = [](Builder &builder, ArrayRef<Type> inputs,
                     ArrayRef<Type> results,
                     function_interface_impl::VariadicFlag, std::string &) {
    return builder.getFunctionType(inputs, results);
  };
  return function_interface_impl::parseFunctionOp(
      parser, state, /*allowVariadic=*/false,
      getFunctionTypeAttrName(state.name), makeType,
      getArgAttrsAttrName(state.name), getResAttrsAttrName(state.name));
}

void FuncOp::print(OpAsmPrinter &printer) {
  function_interface_impl::printFunctionOp(
      printer, *this, /*isVariadic=*/false, getFunctionTypeAttrName(),
      getArgAttrsAttrName(), getResAttrsAttrName());
}

LogicalResult FuncOp::verifyRegions() {
  constexpr int64_t maxElements = 1 << 20;
  WalkResult walk = getBody().walk([&](Operation *op) {
    for (Type type : op->getResultTypes()) {
      auto tensor = dyn_cast<TensorType>(type);
      if (!tensor)
        continue;
      int64_t count = tensor.hasStaticShape() ? 1 : 0;
      for (int64_t size : shapeOf(type))
        count =
            std::min(count * std::min(size, 2 * maxElements), 2 * maxElements);
      if (count > maxElements || !llvm::isPowerOf2_64(count)) {
        op->emitOpError("gives ")
            << type
            << ", but a tensor has a power of two of elements, up to 2^20";
        return WalkResult::interrupt();
      }
    }
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

LogicalResult ReturnOp::verify() {
  if (getSrcs().getTypes() != getParentOp().getResultTypes())
    return emitOpError("must give the results that its function declares");
  return success();
}

LogicalResult CallOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto callee = symbols.lookupNearestSymbolFrom<FuncOp>(*this, getCalleeAttr());
  if (!callee)
    return emitOpError("calls ") << getCalleeAttr() << ", which is no tt.func";
  if (getInputs().getTypes() != callee.getArgumentTypes() ||
      getOutputs().getTypes() != callee.getResultTypes())
    return emitOpError("must have its callee's type, ")
           << callee.getFunctionType();
  return success();
}

LogicalResult PrintOp::verify() {
  if (getIsSigned().size() != getArgs().size())
    return emitOpError("needs a flag in `isSigned` for each value");
  return success();
}

} // namespace mosaic::tt
