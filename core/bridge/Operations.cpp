// Operations on IR that MLIR's Python bindings lack.

#include "core/bridge/Bridge.h"

#include "mlir/CAPI/IR.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;

MlirOperation mosaic::bridge::parseModule(MlirContext context,
                                          std::string_view source,
                                          std::string_view name) {
  auto module = parseSourceString<ModuleOp>(source, unwrap(context), name);
  return wrap(module.release().getOperation());
}

void mosaic::bridge::emitError(
    MlirLocation location, const std::string &message,
    const std::vector<std::pair<MlirLocation, std::string>> &notes) {
  InFlightDiagnostic error = mlir::emitError(unwrap(location), message);
  for (const auto &[where, text] : notes)
    error.attachNote(unwrap(where)) << Twine(text);
}

std::vector<uint64_t> mosaic::bridge::constantBits(MlirAttribute attribute) {
  std::vector<uint64_t> words;
  auto add = [&](const APInt &bits) {
    words.push_back(bits.getLimitedValue());
  };
  if (auto scalar = dyn_cast<IntegerAttr>(unwrap(attribute)))
    add(scalar.getValue());
  if (auto scalar = dyn_cast<FloatAttr>(unwrap(attribute)))
    add(scalar.getValue().bitcastToAPInt());
  if (auto dense = dyn_cast<DenseIntOrFPElementsAttr>(unwrap(attribute))) {
    if (auto floats = dyn_cast<FloatType>(dense.getElementType()))
      dense = cast<DenseIntOrFPElementsAttr>(dense.bitcast(
          IntegerType::get(dense.getContext(), floats.getWidth())));
    for (const APInt &bits : dense.getValues<APInt>()) {
      add(bits);
      if (dense.isSplat())
        break;
    }
  }
  return words;
}

std::optional<std::vector<std::pair<unsigned, bool>>>
mosaic::bridge::operandEffects(MlirOperation op) {
  auto declared = dyn_cast<MemoryEffectOpInterface>(unwrap(op));
  if (!declared)
    return std::nullopt;
  SmallVector<MemoryEffects::EffectInstance> effects;
  declared.getEffects(effects);
  std::vector<std::pair<unsigned, bool>> found;
  for (const MemoryEffects::EffectInstance &effect : effects) {
    auto *operand = effect.getEffectValue<OpOperand *>();
    if (operand &&
        isa<MemoryEffects::Read, MemoryEffects::Write>(effect.getEffect()))
      found.emplace_back(operand->getOperandNumber(),
                         isa<MemoryEffects::Write>(effect.getEffect()));
  }
  return found;
}

std::vector<MlirOperation> mosaic::bridge::nestedOps(MlirOperation root) {
  std::vector<MlirOperation> ops;
  for (Region &region : unwrap(root)->getRegions())
    region.walk<WalkOrder::PreOrder>(
        [&](Operation *op) { ops.push_back(wrap(op)); });
  return ops;
}

std::vector<MlirOperation>
mosaic::bridge::namedOps(MlirOperation root,
                         const std::vector<std::string> &names) {
  std::vector<MlirOperation> ops = nestedOps(root);
  llvm::erase_if(ops, [&](MlirOperation op) {
    return !llvm::is_contained(names, unwrap(op)->getName().getStringRef());
  });
  return ops;
}

static bool addVectorOps(Operation *parent, std::vector<MlirOperation> &ops) {
  size_t before = ops.size();
  for (Region &region : parent->getRegions()) {
    for (Operation &op : region.getOps()) {
      ops.push_back(wrap(&op));
      if (!addVectorOps(&op, ops) &&
          llvm::none_of(op.getOperandTypes(), llvm::IsaPred<VectorType>) &&
          llvm::none_of(op.getResultTypes(), llvm::IsaPred<VectorType>))
        ops.pop_back();
    }
  }
  return ops.size() > before;
}

std::vector<MlirOperation> mosaic::bridge::vectorOps(MlirOperation root) {
  std::vector<MlirOperation> ops;
  addVectorOps(unwrap(root), ops);
  return ops;
}

void mosaic::bridge::eraseDeadOps(MlirOperation root) {
  // A walk from a region would visit that region's own ops forwards.
  unwrap(root)->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op != unwrap(root) && isOpTriviallyDead(op))
      op->erase();
  });
}

std::string mosaic::bridge::rename(MlirOperation handle,
                                   std::string_view name) {
  Operation *op = unwrap(handle);
  NamedAttrList attributes(op->getAttrDictionary());
  if (!op->isRegistered())
    if (auto properties =
            dyn_cast_if_present<DictionaryAttr>(op->getPropertiesAsAttribute()))
      for (NamedAttribute property : properties)
        attributes.set(property.getName(), property.getValue());

  Operation *renamed = Operation::create(
      op->getLoc(), OperationName(name, op->getContext()), op->getResultTypes(),
      op->getOperands(), NamedAttrList(attributes), /*properties=*/nullptr,
      op->getSuccessors(), op->getNumRegions());
  // A registered op silently drops an inherent attribute of the wrong kind.
  for (NamedAttribute attribute : attributes) {
    if (renamed->getAttr(attribute.getName()) != attribute.getValue()) {
      renamed->destroy();
      return attribute.getName().str();
    }
  }

  op->getBlock()->getOperations().insert(op->getIterator(), renamed);
  for (auto [to, from] : llvm::zip(renamed->getRegions(), op->getRegions()))
    to.takeBody(from);
  op->replaceAllUsesWith(renamed);
  op->erase();
  return {};
}
