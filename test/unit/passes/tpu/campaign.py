"""A long run of the property tests: campaign.py FIRST_SEED COUNT. Prints the seeds that fail.

One case in 20 has values of up to 48 vregs. The others have up to 3, which is much faster.
"""

import multiprocessing
import random
import sys

from programs import TARGETS, random_chain, random_relayout


def problem(seed):
    chance = random.Random(seed)
    try:
        make = random_relayout if seed % 2 else random_chain
        make(chance, 48 if seed % 40 < 2 else 3).check(chance.choice(TARGETS))
    except Exception as error:
        return f"seed {seed}: {' '.join(str(error).split())[:400]}"
    return None


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    failures = 0
    with multiprocessing.Pool(maxtasksperchild=40) as pool:
        for done, found in enumerate(pool.imap(problem, range(first, first + count), 50), 1):
            failures += found is not None
            if found or done % 5000 == 0 or done == count:
                print(found or f"{done} cases, {failures} failed", flush=True)
    sys.exit(failures > 0)
