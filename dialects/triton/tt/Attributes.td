#ifndef MOSAIC_TT_ATTRIBUTES_TD
#define MOSAIC_TT_ATTRIBUTES_TD

include "dialects/triton/tt/Dialect.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"

// An enum is stored as a plain `i32`. Its cases count from `first`.
class TT_Enum<string name, int first, list<string> cases> : I32EnumAttr<name,
    "one of " # !interleave(cases, ", "),
    !foreach(i, !range(cases), I32EnumAttrCase<"k_" # cases[i], !add(i, first), cases[i]>)> {
  let cppNamespace = "::mosaic::tt";
}

def TT_Axis : TT_Enum<"GridAxis", 0, ["x", "y", "z"]>;
def TT_Cache : TT_Enum<"CacheModifier", 1, ["none", "ca", "cg", "wb", "cs", "wt", "cv"]>;
def TT_Eviction : TT_Enum<"EvictionPolicy", 1, ["evict_normal", "evict_first", "evict_last"]>;
def TT_Atomic : TT_Enum<"AtomicKind", 1,
    ["and", "or", "xor", "add", "fadd", "max", "min", "umax", "umin", "exch"]>;
def TT_Ordering : TT_Enum<"MemoryOrdering", 1, ["relaxed", "acquire", "release", "acq_rel"]>;
def TT_Scope : TT_Enum<"MemoryScope", 1, ["gpu", "cta", "sys"]>;
def TT_Precision : TT_Enum<"InputPrecision", 0, ["tf32", "tf32x3", "ieee", "bf16x3", "bf16x6"]>;
def TT_Rounding : TT_Enum<"RoundingMode", 0, ["rtz", "rtne"]>;
def TT_Padding : TT_Enum<"Padding", 1, ["zero", "nan"]>;
def TT_Reduction : TT_Enum<"DescriptorReduction", 1,
    ["add", "min", "max", "inc", "dec", "and", "or", "xor"]>;
def TT_ScaledType : TT_Enum<"ScaledType", 0,
    ["e4m3", "e5m2", "e2m3", "e3m2", "e2m1", "bf16", "fp16"]>;
def TT_NaN : I32EnumAttr<"PropagateNan", "one of none, all",
    [I32EnumAttrCase<"k_none", 0, "none">, I32EnumAttrCase<"k_all", 0xFFFF, "all">]> {
  let cppNamespace = "::mosaic::tt";
}

def TT_DefaultCache : DefaultValuedAttr<TT_Cache, "::mosaic::tt::CacheModifier::k_none">;
def TT_DefaultEviction
    : DefaultValuedAttr<TT_Eviction, "::mosaic::tt::EvictionPolicy::k_evict_normal">;
def TT_DefaultPrecision : DefaultValuedAttr<TT_Precision, "::mosaic::tt::InputPrecision::k_ieee">;
class TT_Flag<string value = "false"> : DefaultValuedAttr<BoolAttr, value>;

#endif // MOSAIC_TT_ATTRIBUTES_TD
