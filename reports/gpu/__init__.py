"""What `mosaic-explain` says of a Mosaic GPU kernel."""
