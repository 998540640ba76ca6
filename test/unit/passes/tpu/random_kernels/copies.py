"""Random kernels that copy between views."""

from programs import Buffer

from random_kernels.limits import can_copy
from random_kernels.program import RandomProgram
from random_kernels.views import View, slice_at

_SEMAPHORE = "memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>"


def _part(p, buffer):
    """Returns rows or columns of a larger array. As in real kernels, most start on a tile."""
    chance, rows = p.chance, buffer.shape[:-1]
    start = [chance.choice([0, 0, 1, 2, 4, 8, 16]) for _ in rows]
    start.append(chance.choice([0, 0, 0, 128, 1024]))
    after = [chance.choice([0, 0, 3, 8]) for _ in rows]
    after.append(chance.choice([0, 0, 128]))
    return slice_at(p, buffer, start, after, [*(chance.random() < 0.25 for _ in rows), False])


def _only_row(p, buffer):
    return View("tpu.memref_squeeze", buffer._replace(shape=(1, *buffer.shape)), buffer)


def random_copy(chance):
    p = RandomProgram(chance, views=[_part, _part, _only_row])
    element = chance.choice(["f32", "f32", "bf16", "i8"])
    rows = chance.choice([1, 2, 4, 5, 8, 12, 16])
    columns = chance.choice([100, 128, 128, 256, 1024])
    shape = chance.choice([(columns,), (rows, columns), (rows, columns), (2, rows, columns)])

    def end(side):
        buffer = Buffer(shape, element, chance.choice(["vmem", "any"]))
        return f"{p.memref(side, buffer, depth=chance.randrange(3))} : {buffer}"

    source, target, done = end("in"), end("out"), f"%done : {_SEMAPHORE}"
    p.lines += [
        '"tpu.region"() ({',
        f"%done = tpu.sem_alloc : {_SEMAPHORE}",
        f"tpu.enqueue_dma source({source}) target({target}) target_semaphore({done})",
        f"tpu.wait_dma2 semaphore({done}) src({source}) dst({target})",
        "tpu.yield }) : () -> ()",
    ]
    p.must_lower = all(map(can_copy, p.view_chains))
    return p
