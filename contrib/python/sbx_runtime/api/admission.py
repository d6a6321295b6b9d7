"""Decides when a request may proceed: at once, after a wait, or not at all."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from .errors import Overloaded
from .tenants import Tenant

_BURST_SECONDS = 1  # how much of its rate a tenant may spend at once
_LONGEST_DELAY_SECONDS = 2


@asynccontextmanager
async def admitted(tenant: Tenant) -> AsyncIterator[None]:
    """Counts a request as open, after delaying it to the tenant's rate.  Raises Overloaded."""
    most, rate = tenant.settings.open_requests, tenant.settings.requests_per_second
    if tenant.open_requests >= most:
        raise Overloaded(f"this key has {most} requests open, which is its quota open_requests")

    now = asyncio.get_running_loop().time()
    turn = max(tenant.rate_used_until, now - _BURST_SECONDS)
    if turn - now > _LONGEST_DELAY_SECONDS:
        raise Overloaded(f"this key is over its quota requests_per_second of {rate:g}")
    tenant.rate_used_until = turn + 1 / rate

    tenant.open_requests += 1
    try:
        if turn > now:
            await asyncio.sleep(turn - now)
        yield
    finally:
        tenant.open_requests -= 1


class RunQueue:
    """Shares the pool's slots.  A free slot goes to the waiting tenant that has the fewest runs."""

    def __init__(self, slots: int, timeout: float) -> None:
        self.slots = slots
        self._free = slots
        self._timeout = timeout
        self._waiting: dict[Tenant, deque[asyncio.Future[bool]]] = {}

    def length(self, tenant: Tenant) -> int:
        """Returns how many of the tenant's runs wait."""
        return len(self._waiting.get(tenant, ()))

    @asynccontextmanager
    async def slot(self, tenant: Tenant, timeout: float | None = None) -> AsyncIterator[None]:
        """Holds a slot.  Raises Overloaded after `timeout` or the queue's, whichever is less."""
        if self._can_run(tenant):
            self._take(tenant)
        else:
            await self._wait(tenant, min(timeout or self._timeout, self._timeout))
        try:
            yield
        finally:
            self._release(tenant)

    def _can_run(self, tenant: Tenant) -> bool:
        return self._free > 0 and tenant.runs < (tenant.settings.runs or self.slots)

    def _take(self, tenant: Tenant) -> None:
        self._free -= 1
        tenant.runs += 1

    def _release(self, tenant: Tenant) -> None:
        self._free += 1
        tenant.runs -= 1
        ready = [each for each, queue in self._waiting.items() if queue and self._can_run(each)]
        if ready:
            chosen = min(ready, key=lambda each: each.runs)
            self._take(chosen)
            # Move the tenant to the end, so that tenants with equally many runs take turns.
            self._waiting[chosen] = self._waiting.pop(chosen)
            self._waiting[chosen].popleft().set_result(True)

    async def _wait(self, tenant: Tenant, timeout: float) -> None:
        queue = self._waiting.setdefault(tenant, deque())
        if len(queue) >= tenant.settings.queued_runs:
            raise Overloaded(f"this key has {len(queue)} runs waiting, its quota queued_runs")
        granted = asyncio.get_running_loop().create_future()
        queue.append(granted)
        try:
            await asyncio.wait([granted], timeout=timeout)
        except asyncio.CancelledError:
            if granted.done():
                self._release(tenant)
            else:
                queue.remove(granted)
            raise
        if not granted.done():
            queue.remove(granted)
            raise Overloaded(f"no sandbox became free within {timeout:g} s", 503)
