// Creates ops in bulk, for the lowering to vregs.

#include "core/bridge/Bridge.h"

#include "mlir/CAPI/IR.h"
#include "mlir/IR/Operation.h"

using namespace mlir;
using mosaic::bridge::OpWriter;

size_t OpWriter::addValue(MlirValue value) {
  values.push_back(value);
  return values.size() - 1;
}

size_t OpWriter::addForm(Form form) {
  forms.push_back(std::move(form));
  return forms.size() - 1;
}

void OpWriter::moveBefore(MlirOperation op, MlirLocation newLocation) {
  next = op;
  location = newLocation;
}

size_t OpWriter::create(size_t formNumber, const std::vector<size_t> &numbers) {
  const Form &form = forms[formNumber];
  SmallVector<Type> types;
  for (MlirType type : form.types)
    types.push_back(unwrap(type));
  SmallVector<Value> operands;
  for (size_t number : numbers)
    operands.push_back(unwrap(values[number]));

  Operation *model = unwrap(form.model), *before = unwrap(next);
  Operation *op = Operation::create(
      unwrap(location), OperationName(form.name, before->getContext()), types,
      operands, cast<DictionaryAttr>(unwrap(form.attributes)),
      /*properties=*/nullptr, /*successors=*/{},
      model ? model->getNumRegions() : 0);
  before->getBlock()->getOperations().insert(before->getIterator(), op);
  if (model)
    for (auto [to, from] : llvm::zip(op->getRegions(), model->getRegions()))
      to.takeBody(from);

  size_t first = values.size();
  for (Value result : op->getResults())
    values.push_back(wrap(result));
  return first;
}

void OpWriter::replaceUses(MlirValue old, size_t number) {
  unwrap(old).replaceAllUsesWith(unwrap(values[number]));
}
