"""digests.py SEED...: lowers the random chain of each seed, and prints a hash of its bytes."""

import hashlib
import random
import sys

from random_kernels import random_chain
from support import parse_trusted

import mosaic_opt

if __name__ == "__main__":
    for seed in map(int, sys.argv[1:]):
        kernel = parse_trusted(random_chain(random.Random(seed), most_vregs=6).text())
        lowered = mosaic_opt.run_pipeline(kernel, "tpu-compile")
        print(hashlib.sha256(mosaic_opt.serialize(lowered)).hexdigest())
