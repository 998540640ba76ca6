"""The simulated TPU: its cores, memories, semaphores and copies."""
