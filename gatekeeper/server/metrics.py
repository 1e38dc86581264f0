"""Prometheus metrics. No label holds a client's text, so their number is bounded."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "gatekeeper_requests",
            "Requests answered.",
            ["method", "route", "status"],
            registry=registry,
        )
        self.seconds = Histogram(
            "gatekeeper_request_seconds", "Time to answer.", ["route"], registry=registry
        )
        self.verdicts = Counter(
            "gatekeeper_verdicts", "Verdicts given.", ["policy", "verdict"], registry=registry
        )
        self.webhooks = Counter(
            "gatekeeper_webhooks", "Webhooks sent.", ["receiver", "outcome"], registry=registry
        )
        self.in_flight = Gauge(
            "gatekeeper_in_flight", "Submissions being uploaded or judged.", registry=registry
        )
        self.workers = Gauge("gatekeeper_workers", "Workers that are up.", registry=registry)
        self.workers_replaced = Counter(
            "gatekeeper_workers_replaced", "Workers lost or retired.", registry=registry
        )
