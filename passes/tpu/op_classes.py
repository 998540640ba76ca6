"""The families of ops that the passes treat alike, by name."""


def _named(dialect: str, names: str) -> tuple[str, ...]:
    """Returns the full names of some ops of a dialect, which are given as one string of words."""
    return tuple(f"{dialect}.{name}" for name in names.split())


FLOAT_ARITHMETIC = (
    *_named("arith", "addf subf mulf divf remf negf maximumf minimumf maxnumf minnumf"),
    *_named("math", "absf ceil floor round roundeven trunc copysign fma clampf powf fpowi"),
    *_named("math", "exp exp2 expm1 log log2 log10 log1p sqrt rsqrt cbrt erf erfc"),
    *_named("math", "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh"),
    *_named("math", "isnan isinf isfinite"),
    *_named("tpu", "reciprocal logistic reduce_precision weird"),
)
INTEGER_ARITHMETIC = (
    *_named("arith", "addi subi muli divsi divui remsi remui ceildivsi ceildivui floordivsi"),
    *_named("arith", "maxsi minsi maxui minui shli shrsi shrui"),
    *_named("math", "absi ctpop ctlz cttz ipowi"),
)
BITWISE = _named("arith", "andi ori xori")
ELEMENTWISE = {
    *FLOAT_ARITHMETIC,
    *INTEGER_ARITHMETIC,
    *BITWISE,
    *_named("arith", "cmpi cmpf select bitcast sitofp fptosi"),
    *_named("arith", "mulsi_extended mului_extended addui_extended"),
    *_named("tpu", "sitofp fptosi"),
    "tpu.stochastic_convert_elementwise",
}
"""The ops whose operands and results all have one layout."""
REDUCTIONS = ("tpu.reduce", "vector.multi_reduction")
WIDENING = ("arith.extf", "arith.extsi", "arith.extui", "tpu.extf")
NARROWING = ("arith.truncf", "arith.trunci", "tpu.truncf")
FOLLOWERS = frozenset(
    (
        *WIDENING,
        *NARROWING,
        *_named("tpu", "relayout reshape transpose concatenate repeat gather bitcast iota"),
        *_named("tpu", "rotate dynamic_rotate vector_load strided_load"),
        *_named("vector", "shape_cast transpose broadcast bitcast load"),
        *_named("vector", "extract extract_strided_slice insert insert_strided_slice"),
        "arith.constant",
    )
)
"""The ops with no layout to choose: their result goes into whichever layouts its users need."""
