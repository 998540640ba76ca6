"""What counts as ordered on a GPU. `sim/concurrency/races.py` does the bookkeeping.

| Earlier, then later | What orders them |
|---|---|
| Two loads or stores | A barrier between them, or their being in one warp |
| A store, then TMA or a tensor core | A proxy fence after the store, and then the same |
| A load, then TMA or a tensor core | The same, but only `--strict-ordering` asks for the fence |
| Asynchronous work, then anything | A wait that proves it done, and then a barrier |
| Two `tcgen05.mma` of one thread | Having one accumulator and one shape |
| A `tcgen05.cp`, then an `mma` | Being of one thread |
| Anything, then the end of its memory's life | Any barrier, even a relaxed one |
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from mosaic_opt.core.findings import Kind
from mosaic_opt.sim.concurrency.agent import Epoch
from mosaic_opt.sim.concurrency.races import Access, History, State
from mosaic_opt.sim.errors import Fault, Note
from mosaic_opt.sim.gpu.clocks import Clock, Domain, Row

COPY_TO_TENSOR_MEMORY = "tcgen05.cp"
"""The `order` of such a copy, which any later MMA of its thread follows."""
_LONG_STATE = 8
"""A state with more accesses than this is searched for those that add nothing."""

_PROXY_FENCE = "fence.proxy.async, which is plgpu.commit_smem() in Pallas"
_TENSOR_FENCES = (
    "put tcgen05.fence::before_thread_sync before the barrier between the two, and "
    "::after_thread_sync after it, as a barrier with orders_tensor_core does"
)


class Viewpoint(NamedTuple):
    """Where a new access stands, to judge the earlier ones from."""

    clock: Clock
    is_async: bool = False
    """Whether it goes through the async proxy."""
    ends_life: bool = False
    """Whether it needs only that the earlier ones have been made, as freeing memory does."""
    pipe: int | None = None
    """For work on the tensor core, its column in the clocks."""
    order: Hashable = None
    """For an MMA, its accumulator and its shape."""
    after_fence: Clock | None = None
    """Under `--strict-ordering`, for tensor memory: the clock at its warp's last such fence."""
    warp: int | None = None


@dataclass(eq=False, slots=True, kw_only=True)
class GpuAccess(Access):
    """An access, with what its kind needs in order to be over. Its `ends` are of its `domain`."""

    domain: Domain
    needs_proxy_fence: bool = False
    awaited_by: str = ""
    """For asynchronous work, what proves it done, as a phrase that follows "wait"."""
    pipe: int | None = None
    order: Hashable = None
    issued: Epoch | None = None
    """For a load of tensor memory, when it began. Its warp may use the values from then on."""
    event: str = ""
    """For the start or the end of a memory's life, a verb phrase such as "frees"."""
    may_outlive_block: bool = False
    """Whether its block may exit before it is over, as JAX's do with their last TMA stores."""

    def is_over(self, view: Viewpoint) -> bool:
        clock, domain = view.clock, self.domain
        if view.ends_life and self.may_outlive_block:
            return True
        if view.ends_life:
            return clock.has_seen(domain, Row.CONTROL, [self.issued] if self.issued else self.ends)
        if self.pipe is not None and self.pipe == view.pipe and domain is clock.domain:
            is_followed_by_mma = view.order != COPY_TO_TENSOR_MEMORY == self.order
            if is_followed_by_mma or (view.order == self.order != COPY_TO_TENSOR_MEMORY):
                return True
        if view.after_fence and not self.event and not self._has_tensor_fences(view):
            return False
        row = Row.PROXY if view.is_async and self.needs_proxy_fence else Row.DATA
        return clock.has_seen(domain, row, self.ends)

    def _has_tensor_fences(self, view: Viewpoint) -> bool:
        """A commit has the first of the two fences in it, and one warp needs neither."""
        if view.after_fence is None or all(column == view.warp for column, _ in self.ends):
            return True
        row = Row.TENSOR if self.pipe is None else Row.DATA
        return view.after_fence.has_seen(self.domain, row, self.ends)


class GpuHistory(History):
    """The history of one memory, whose clocks are `Viewpoint`s."""

    def _advance(
        self, state: State, access: Access, clock: Viewpoint
    ) -> tuple[State, list[Access]]:
        state, rivals = super()._advance(state, access, clock)
        return (_without_repeats(state) if len(state) > _LONG_STATE else state), rivals

    def _report_race(
        self, earlier: Access, access: Access, clock: Viewpoint, is_benign: bool
    ) -> None:
        assert isinstance(earlier, GpuAccess) and isinstance(access, GpuAccess)
        is_replicated = (
            earlier.moment.site is access.moment.site and earlier.domain is access.domain
        )
        if is_benign and is_replicated:  # This is how JAX stores what several warps hold alike.
            return
        message = f"{access.event or access.verb} {self._name} in a data race"
        if is_benign:
            message += ", but both write the same bytes"
        notes = [
            earlier.moment.note(f"{earlier.event or earlier.verb} it"),
            _find_remedy(earlier, access, clock),
        ]
        self._report(Fault(message, notes, kind=Kind.RACE, is_warning=is_benign).at(access.moment))


def _find_remedy(earlier: GpuAccess, access: GpuAccess, view: Viewpoint) -> Note:
    if view.clock.has_seen(earlier.domain, Row.DATA, earlier.ends):
        if view.after_fence:
            return None, _TENSOR_FENCES
        return None, f"it is missing a proxy fence; put {_PROXY_FENCE}, after that access"
    if earlier.domain is not access.domain:
        return None, "only a semaphore orders blocks that are not in one cluster"
    has_begun = view.clock.has_seen(earlier.domain, Row.CONTROL, filter(None, [earlier.issued]))
    is_load = not earlier.writes and (earlier.issued or not earlier.awaited_by)
    if access.awaited_by and is_load and not has_begun:
        wait = f"to see this write, that must first wait {access.awaited_by}"
        return None, f"nothing orders the two; {wait}, and to come before it, it needs a barrier"
    is_awaited = any(column != earlier.pipe for column, _ in earlier.ends)
    if earlier.awaited_by and not is_awaited:
        return None, f"that may still be in flight; first wait {earlier.awaited_by}"
    if earlier.event or access.event:
        return None, "nothing orders the two; put a barrier between them that both blocks take"
    return None, "nothing orders the two; put a barrier between them"


def _without_repeats(state: State) -> State:
    """Keeps one access of each kind from the clusters that have ended, since all race alike.

    Without this, each block that reads a shared input, or adds to a sum, would slow the next.
    """
    kept: dict[Hashable, Access] = {}
    for access in state:
        assert isinstance(access, GpuAccess)
        if access.domain.is_sealed:
            kept.setdefault((access.writes, access.group), access)
        elif access.pipe is not None and not access.writes:  # A commit covers the earlier ones too.
            kept[access.domain, access.pipe] = access
        else:
            kept[access] = access
    return tuple(kept.values())
