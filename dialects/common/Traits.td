#ifndef MOSAIC_COMMON_TRAITS_TD
#define MOSAIC_COMMON_TRAITS_TD

include "mlir/IR/OpBase.td"

// Operand segments, of which those at the given positions hold exactly one operand. MLIR does
// not check that, and an op's accessors would read past its operands.
class Mosaic_RequiredSegments<string positions>
    : ParamNativeOpTrait<"RequiredSegments", positions>, StructuralOpTrait {
  let cppNamespace = "::mosaic";
}
class Mosaic_Segments<string required>
    : TraitList<[AttrSizedOperandSegments, Mosaic_RequiredSegments<required>]>;

#endif // MOSAIC_COMMON_TRAITS_TD
