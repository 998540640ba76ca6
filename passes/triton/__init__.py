"""The passes on Triton IR."""
