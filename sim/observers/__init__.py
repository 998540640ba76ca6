"""What watches a run from the side, on any backend. `observer.py` says how."""
