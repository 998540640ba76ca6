"""What `mosaic-explain` says of Triton IR."""
