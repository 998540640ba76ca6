"""The `tpu` dialect."""
