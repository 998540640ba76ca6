#ifndef MOSAIC_TT_OP_BASE_TD
#define MOSAIC_TT_OP_BASE_TD

include "dialects/triton/tt/Attributes.td"
include "dialects/triton/tt/Types.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class TT_Op<string mnemonic, list<Trait> traits = []> : Op<TT_Dialect, mnemonic, traits>;

// Each says how the type of `name` follows from that of some pointers.
class TT_IsPointee<string name, string pointers = "ptr"> : TypesMatchWith<
    "`" # name # "` has the pointers' shape, encoding and elements", pointers, name,
    "::mosaic::tt::pointeesOf($_self)">;
class TT_MayBePointee<string name, string pointers = "ptr"> : OptionalTypesMatchWith<
    "`" # name # "` has the pointers' shape, encoding and elements", pointers, name,
    "::mosaic::tt::pointeesOf($_self)">;
class TT_MayMask<string masked = "ptr"> : OptionalTypesMatchWith<
    "the mask has the shape and encoding of `" # masked # "`", masked, "mask",
    "::mosaic::tt::maskOf($_self)">;

def TT_SameLayout : PredOpTrait<"its operands and results have one shape and encoding",
    CPred<"::mosaic::tt::haveOneLayout(&$_op)">>;

#endif // MOSAIC_TT_OP_BASE_TD
