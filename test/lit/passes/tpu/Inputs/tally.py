"""Counts the ops on vregs in the text on stdin, less constants and those that only retype."""

import re
import sys
from collections import Counter

FREE = {"constant", "bitcast_vreg", "roll_vectors", "unroll_vectors", "func", "for", "yield"}
lines = (line for line in sys.stdin if re.search(r"vector<(8|128)x128", line))
names = Counter(found[1] for line in lines if (found := re.search(r"\b[a-z]+\.(\w+)[ [<]", line)))
print(", ".join(f"{n} {name}" for name, n in sorted(names.items()) if name not in FREE) or "none")
