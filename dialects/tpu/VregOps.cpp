#include "dialects/tpu/Verification.h"

#include "mlir/IR/PatternMatch.h"

#define GET_OP_CLASSES
#include "dialects/tpu/VregOps.h.inc"
#define GET_OP_CLASSES
#include "dialects/tpu/VregOps.cpp.inc"

namespace mosaic::tpu {

void TPUDialect::addVregOps() {
  addOperations<
#define GET_OP_LIST
#include "dialects/tpu/VregOps.cpp.inc"
      >();
}

LogicalResult UnrollVectorsOp::canonicalize(UnrollVectorsOp op,
                                            PatternRewriter &rewriter) {
  auto roll = op.getInput().getDefiningOp<RollVectorsOp>();
  if (!roll || !llvm::equal(roll.getOperandTypes(), op.getResultTypes()))
    return rewriter.notifyMatchFailure(op, "no roll of the same vregs");
  Attribute rolledAs = roll->getDiscardableAttr("out_layout");
  Attribute unrolledAs = op->getDiscardableAttr("in_layout");
  if (rolledAs && unrolledAs && rolledAs != unrolledAs)
    return rewriter.notifyMatchFailure(op, "the layout changes");
  rewriter.replaceOp(op, roll.getOperands());
  return success();
}

LogicalResult RelayoutOp::verify() {
  for (StringRef name : {"in_layout", "out_layout"}) {
    auto layouts = (*this)->getAttrOfType<ArrayAttr>(name);
    if (!layouts || layouts.size() != 1 || !isa<VectorLayoutAttr>(layouts[0]))
      return emitOpError() << "needs " << name << ", an array of one #tpu.vpad";
  }
  return success();
}

OpFoldResult BitcastVregOp::fold(FoldAdaptor) {
  if (getInput().getType() == getType())
    return getInput();
  auto earlier = getInput().getDefiningOp<BitcastVregOp>();
  if (!earlier)
    return {};
  getInputMutable().assign(earlier.getInput());
  return getResult();
}

LogicalResult SublaneShuffleOp::verify() {
  int64_t sublanes = getType().getDimSize(0);
  for (int32_t entry : getPattern())
    if (entry < 0 || entry >= 2 * sublanes)
      return emitOpError() << "pattern entry " << entry << " is not in [0, "
                           << 2 * sublanes << ")";
  return verifyCount(*this, "pattern entry", getPattern().size(), "sublane",
                     sublanes);
}

LogicalResult MaskCastOp::verify() {
  ArrayRef<int64_t> from = getInput().getType().getShape();
  ArrayRef<int64_t> to = getType().getShape();
  size_t kept = std::max(from.size(), to.size()) - 1;
  if (from.take_front(kept) != to.take_front(kept))
    return emitOpError("may only add, drop or resize the last dimension");
  return success();
}

/// The number of slots in the result of a pack.
template <typename Op> static FailureOr<int64_t> verifySlots(Op op) {
  if (op.getSources().empty())
    return op.emitOpError("needs at least one source");
  ArrayRef<int64_t> from =
      cast<VectorType>(op.getSources().front().getType()).getShape();
  ArrayRef<int64_t> to = op.getType().getShape();
  ArrayRef<int64_t> words = to.drop_back();
  if (from != words && from.drop_back() != words)
    return op.emitOpError("sources and result may differ only in the "
                          "result's last dimension");
  int64_t packing = from.size() == to.size() ? from.back() : 1;
  if (to.back() % packing)
    return op.emitOpError() << "a packing of " << to.back()
                            << " is no multiple of the sources' " << packing;
  int64_t slots = to.back() / packing;

  auto positions = llvm::to_vector(llvm::seq<int32_t>(op.getSources().size()));
  if (op.getPositions())
    positions.assign(*op.getPositions());
  if (failed(verifyCount(op, "position", positions.size(), "source",
                         op.getSources().size())))
    return failure();
  for (int32_t position : positions) {
    if (position < 0 || position >= slots)
      return op.emitOpError()
             << "position " << position << " is not in [0, " << slots << ")";
    if (llvm::count(positions, position) > 1)
      return op.emitOpError() << "fills position " << position << " twice";
  }
  return slots;
}

LogicalResult PackSubelementsOp::verify() {
  FailureOr<int64_t> slots = verifySlots(*this);
  if (failed(slots))
    return failure();
  unsigned wide = bitwidth(getSources().front().getType());
  unsigned narrow = bitwidth(getType());
  if (!narrow || *slots * narrow != wide)
    return emitOpError() << *slots << " slots of " << narrow
                         << " bits do not make " << wide;
  return success();
}

LogicalResult PackMaskOp::verify() { return verifySlots(*this); }

LogicalResult UnpackSubelementsOp::verify() {
  unsigned narrow = bitwidth(getSource().getType());
  unsigned slots = narrow ? bitwidth(getType()) / narrow : 0;
  if (getIndex() >= slots)
    return emitOpError() << "the index must be in [0, " << slots << ")";
  if (getUnsignedIntegers() &&
      !getSource().getType().getElementType().isSignlessInteger())
    return emitOpError("unsigned_integers needs an integer source");
  return success();
}

/// The operand of the pack that `op` undoes, if there is one.
static Value packedSource(UnpackSubelementsOp op) {
  auto pack = op.getSource().getDefiningOp<PackSubelementsOp>();
  if (!pack || pack.getSources().front().getType() != op.getType() ||
      pack.getPackFormat() !=
          op.getPackFormat().value_or(PackFormat::compressed))
    return {};
  for (auto [i, source] : llvm::enumerate(pack.getSources()))
    if ((pack.getPositions() ? (*pack.getPositions())[i] : i) == op.getIndex())
      return source;
  return {};
}

LogicalResult UnpackSubelementsOp::canonicalize(UnpackSubelementsOp op,
                                                PatternRewriter &rewriter) {
  // Floats round when packed, and their flag means nothing.
  if (!isa<IntegerType>(op.getSource().getType().getElementType()) ||
      !isa<IntegerType>(op.getType().getElementType()))
    return rewriter.notifyMatchFailure(op, "it does not widen integers");
  if (!op.getIntegerExtended()) {
    Value source = packedSource(op);
    if (!source)
      return rewriter.notifyMatchFailure(op, "it undoes no pack");
    rewriter.replaceOp(op, source);
    return success();
  }
  auto dropsUpperBits = [&](Operation *user) {
    auto pack = dyn_cast<PackSubelementsOp>(user);
    return pack && isa<IntegerType>(pack.getType().getElementType()) &&
           bitwidth(pack.getType()) <= bitwidth(op.getSource().getType());
  };
  if (!llvm::all_of(op->getUsers(), dropsUpperBits))
    return rewriter.notifyMatchFailure(op, "the upper bits are used");
  rewriter.modifyOpInPlace(op, [&] { op.setIntegerExtended(false); });
  return success();
}

} // namespace mosaic::tpu
