"""Prometheus metrics, from counters that the store keeps with each write."""

from collections.abc import Iterator
from dataclasses import dataclass

from fastapi.responses import Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from mendloop_core.ledger import MICRODOLLARS
from mendloop_core.presence import live_workers
from mendloop_core.store import Store


@dataclass
class _Collector:
    store: Store

    def collect(self) -> Iterator[Metric]:
        counts = {"queued:default": 0} | self.store.counters()
        labelled: dict[str, GaugeMetricFamily | CounterMetricFamily] = {
            "jobs": GaugeMetricFamily("mendloop_jobs", "Stored jobs.", labels=["kind", "status"]),
            "queued": GaugeMetricFamily(
                "mendloop_queue_depth", "Jobs not yet started.", labels=["queue"]
            ),
            "attempts": CounterMetricFamily(
                "mendloop_attempts", "Attempts.", labels=["kind", "fixer"]
            ),
        }
        for name, count in counts.items():
            family, *labels = name.split(":")
            if family in labelled:
                labelled[family].add_metric(labels, count)
        yield from labelled.values()
        tokens = CounterMetricFamily("mendloop_tokens", "The model's tokens.", labels=["direction"])
        for direction in ("input", "output"):
            tokens.add_metric([direction], counts.get(f"{direction}_tokens", 0))
        yield tokens
        yield CounterMetricFamily(
            "mendloop_cache_read_tokens",
            "The input tokens that were read from the cache.",
            counts.get("cache_read_tokens", 0),
        )
        yield CounterMetricFamily(
            "mendloop_cost_usd",
            "The model's cost at list prices, where those are known.",
            counts.get(MICRODOLLARS, 0) / 1e6,
        )
        yield CounterMetricFamily("mendloop_model_calls", "Calls.", counts.get("model_calls", 0))
        yield GaugeMetricFamily("mendloop_workers", "Live workers.", len(live_workers(self.store)))


def exposition(store: Store) -> Response:
    return Response(generate_latest(_Collector(store)), media_type=CONTENT_TYPE_LATEST)
