"""Executes Mosaic IR on a CPU. It shares no code with the passes, whose judge it is."""
