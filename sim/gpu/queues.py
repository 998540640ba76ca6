"""Asynchronous work, and the queues in which a thread waits for its own.

The race detector hears of a job's accesses when it starts. Its data moves when it *lands*, at a
time that the seed picks, and at the latest in the wait that proves it done.
"""

from collections import deque
from collections.abc import Callable, Sequence

from mosaic_opt.sim.concurrency.agent import Epoch
from mosaic_opt.sim.gpu.races import GpuAccess


class Job:
    """One copy or multiplication. Calling it lands it, once."""

    __slots__ = ("_land", "accesses", "is_in_flight")

    def __init__(self, land: Callable[[], None] | None, accesses: Sequence[GpuAccess]) -> None:
        self._land = land
        self.accesses = accesses
        self.is_in_flight = True
        """Whether nobody has waited for it yet. It may have landed all the same."""

    def __call__(self) -> None:
        land, self._land = self._land, None
        if land:
            land()

    def finish(self, epoch: Epoch, *, only_reads: bool = False) -> None:
        """Lands it, and ends its accesses at a wait."""
        self()
        self.is_in_flight = False
        for access in self.accesses:
            if not (only_reads and access.writes):
                access.ends.append(epoch)


class Groups:
    """A warp's jobs of one kind. A commit closes a group, and a wait finishes all but the newest.

    >>> groups, first, second = Groups(), Job(None, ()), Job(None, ())
    >>> for job in first, second:
    ...     groups.add(job)
    ...     groups.commit()
    >>> groups.wait(1, epoch=(0, 1))
    >>> first.is_in_flight, second.is_in_flight
    (False, True)
    """

    def __init__(self) -> None:
        self._open: list[Job] = []
        self._closed: deque[list[Job]] = deque()
        self._read: list[Job] = []
        """The jobs of which only the reads have been waited for."""

    def add(self, job: Job) -> None:
        self._open.append(job)

    def commit(self) -> None:
        self._closed.append(self._open)
        self._open = []

    def wait(self, newest: int, epoch: Epoch, *, only_reads: bool = False) -> None:
        jobs = []
        while len(self._closed) > newest:
            jobs += self._closed.popleft()
        if only_reads:
            self._read += jobs
        else:
            jobs, self._read = self._read + jobs, []
        for job in jobs:
            job.finish(epoch, only_reads=only_reads)

    @property
    def unfinished(self) -> list[Job]:
        return [job for group in (*self._closed, self._open) for job in group]


class TensorPipe:
    """A warp's `tcgen05.mma` and `tcgen05.cp`, which land in their order.

    It has a column of its own in the clocks, whose time counts the commits. So a commit's arrival
    proves all earlier work done, to whoever hears of it.
    """

    def __init__(self, column: int) -> None:
        self.column = column
        self.time = 1
        self._waiting: deque[Job] = deque()
        self._landed = 0

    def add(self, job: Job) -> Job:
        """Returns a job that lands this one, after all before it."""
        self._waiting.append(job)
        return self.all_so_far()

    def all_so_far(self) -> Job:
        count = self._landed + len(self._waiting)

        def land() -> None:
            while self._landed < count:
                self._landed += 1
                self._waiting.popleft()()

        return Job(land, ())
