"""What every backend's wire format is built from."""
