"""GPUs and their launches, as immutable values with no IR in them."""
