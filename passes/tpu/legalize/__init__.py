"""Rewrites logical ops into the few forms that have a lowering on the chip.

Each file of rules has a `RULES`, and `driver.py` joins them. A rule takes one step, and the ops
that it writes go through the rules again. On v5e, a sum of `f16` vectors takes two steps:

    arith.addf : f16
    arith.extf, arith.addf : f32, arith.truncf           by `elementwise.widen_floats`
    shifts and masks, arith.addf : f32, shifts and masks   by the rules of `float_bits`
"""
