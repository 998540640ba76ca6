"""Chooses the blocks of JAX's causal flash attention for a TPU v5e. Needs JAX, but no TPU."""

import itertools

import jax
import jax.numpy as jnp
from jax.experimental.pallas.ops.tpu.flash_attention import BlockSizes, flash_attention

import mosaic_opt


def attention_with(blocks):
    block_q, block_k = blocks
    sizes = BlockSizes(block_q=block_q, block_k_major=block_k, block_k=block_k, block_b=1)
    return lambda q, k, v: flash_attention(q, k, v, causal=True, block_sizes=sizes)


if __name__ == "__main__":
    q, k, v = jax.random.normal(jax.random.key(0), (3, 1, 1, 2048, 128), jnp.bfloat16)
    candidates = [*itertools.product([128, 512], [128, 512]), (512, 384), (2048, 2048)]
    print(mosaic_opt.sweep(attention_with, candidates, q, k, v, target="v5e"))
