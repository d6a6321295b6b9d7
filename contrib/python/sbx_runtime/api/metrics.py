"""The series that /metrics shows to Prometheus."""

from collections.abc import Iterable

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Metric,
    ProcessCollector,
    generate_latest,
)

from ..protocol import Json
from .admission import RunQueue
from .tenants import Tenant

_SECONDS = (0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)


class _View(CollectorRegistry):
    """The series of a registry that one tenant may see."""

    def __init__(self, registry: CollectorRegistry, viewer: Tenant) -> None:
        super().__init__()
        self._registry, self._viewer = registry, viewer

    def collect(self) -> Iterable[Metric]:
        name, sees_all = self._viewer.name, self._viewer.settings.all_metrics
        for family in self._registry.collect():
            family.samples = [
                sample
                for sample in family.samples
                if (sees_all or sample.labels.get("tenant", name) == name)
                and not sample.name.endswith("_created")
            ]
            yield family


class Metrics:
    """Counts requests and runs.  No label holds text that a client chose."""

    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"sbx_{name}", meaning, labels, registry=registry)

        self.requests = Counter(
            "sbx_requests", "Requests", ["tenant", "route", "status"], registry=registry
        )
        self.seconds = Histogram(
            "sbx_request_seconds",
            "Time from a request's head to the end of its response",
            ["tenant", "route"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.runs = Counter(
            "sbx_runs", "Runs in the pool", ["tenant", "verdict"], registry=registry
        )
        self._open = gauge("open_requests", "Requests in progress", "tenant")
        self._running = gauge("running_runs", "Runs that hold a slot of the pool", "tenant")
        self._queued = gauge("queued_runs", "Runs that wait for a slot", "tenant")
        self._slots = gauge("run_slots", "Slots of the pool")
        self._workspaces = gauge("workspaces", "Workspaces", "tenant", "state")

    def measure(self, tenant: Tenant, queue: RunQueue, workspaces: list[Json] | None) -> None:
        """Sets a tenant's gauges.  With None for `workspaces`, their last count stays."""
        self._slots.set(queue.slots)
        self._open.labels(tenant.name).set(tenant.open_requests)
        self._running.labels(tenant.name).set(tenant.runs)
        self._queued.labels(tenant.name).set(queue.length(tenant))
        if workspaces is not None:
            states = [each["state"] for each in workspaces]
            for state in "running", "paused":
                self._workspaces.labels(tenant.name, state).set(states.count(state))

    def render(self, viewer: Tenant) -> bytes:
        """Returns the series that `viewer` may see, in Prometheus's text format."""
        return generate_latest(_View(self._registry, viewer))
