"""Works out the memory, cost and advice of a TPU kernel."""
