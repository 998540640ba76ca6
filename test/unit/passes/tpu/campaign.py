"""A long run of the property tests: campaign.py FIRST_SEED COUNT. It prints the seeds that fail.

One case in 20 has values of up to 48 vregs. The others have up to 3, which is much faster.
"""

import multiprocessing
import random
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2]))  # For `support`, as pytest does.

from programs import TARGETS
from random_kernels import random_chain, random_relayout


def find_problem(seed):
    """Returns what is wrong with the kernel of a seed, or None if it lowers and is right."""
    chance = random.Random(seed)
    generate = random_relayout if seed % 2 else random_chain
    try:
        generate(chance, most_vregs=48 if seed % 40 < 2 else 3).check(chance.choice(TARGETS))
    except Exception as error:
        return f"seed {seed}: {' '.join(str(error).split())[:400]}"
    return None


def main(first_seed, count):
    failures, seeds = 0, range(first_seed, first_seed + count)
    with multiprocessing.Pool(maxtasksperchild=40) as pool:
        for done, problem in enumerate(pool.imap(find_problem, seeds, chunksize=50), 1):
            if problem:
                failures += 1
                print(problem, flush=True)
            if done % 5000 == 0 or done == count:
                print(f"{done} cases, {failures} failed", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
