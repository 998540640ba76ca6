"""The TPU's chips, the layouts of its vregs and memory, and maps of positions."""
