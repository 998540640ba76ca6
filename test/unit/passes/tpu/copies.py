"""Random kernels that copy between views."""

from programs import Program, memref

_SEMAPHORE = "memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>"


def _part(p, shape, element):
    """Rows or columns of a larger array, which lie as kernels choose them more often than not."""
    chance = p.chance
    start = [chance.choice([0, 0, 1, 2, 4, 8, 16]) for _ in shape]
    start[-1] = chance.choice([0, 0, 0, 128, 1024])
    extra = [chance.choice([0, 0, 3, 8]) for _ in shape[:-1]] + [chance.choice([0, 0, 128])]
    whole = tuple(map(sum, zip(start, shape, extra, strict=True)))
    index = [p.number(each, "i32", hidden=chance.random() < 0.25) for each in start[:-1]]
    index.append(p.number(start[-1], "i32"))
    return whole, element, f"tpu.memref_slice {{}}[{', '.join(index)}]"


def _row(p, shape, element):
    return (1, *shape), element, "tpu.memref_squeeze {}"


def random_copy(chance):
    p = Program(chance, views=[_part, _part, _row])
    element = chance.choice(["f32", "f32", "bf16", "i8"])
    rows, lanes = chance.choice([1, 2, 4, 5, 8, 12, 16]), chance.choice([100, 128, 128, 256, 1024])
    shape = chance.choice([(lanes,), (rows, lanes), (rows, lanes), (2, rows, lanes)])
    ends = []
    for prefix in "in", "out":
        space = chance.choice(["vmem", "any"])
        name = p.view(prefix, shape, element, chance.randrange(3), space)
        ends.append(f"{name} : {memref(shape, element, space)}")
    done = f"%done : {_SEMAPHORE}"
    p.lines += [
        '"tpu.region"() ({',
        f"%done = tpu.sem_alloc : {_SEMAPHORE}",
        f"tpu.enqueue_dma source({ends[0]}) target({ends[1]}) target_semaphore({done})",
        f"tpu.wait_dma2 semaphore({done}) src({ends[0]}) dst({ends[1]})",
        "tpu.yield }) : () -> ()",
    ]
    return p
