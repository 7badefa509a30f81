"""Prometheus metrics. With several workers they meet in PROMETHEUS_MULTIPROC_DIR."""

import os
import time
from collections.abc import Iterator
from functools import cache

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from handsell.model.model import Model

SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5)


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()
        own = self._registry = CollectorRegistry()
        requests = Histogram(
            "handsell_request_seconds",
            "Time to answer a request.",
            ["method", "route", "status"],
            buckets=SECONDS,
            registry=own,
        )
        stages = Histogram(
            "handsell_stage_seconds",
            "Time in each stage of a request for lists.",
            ["stage"],
            buckets=SECONDS,
            registry=own,
        )
        lists = Counter(
            "handsell_lists", "Lists served.", ["shelf", "personalized", "degraded"], registry=own
        )
        events = Counter("handsell_events", "Events received.", ["result"], registry=own)

        # `labels` takes longer than the counting itself.
        self.requests = cache(requests.labels)
        self.stages = cache(stages.labels)
        self.events = cache(events.labels)
        self.lists = cache(lambda shelf, *flags: lists.labels(shelf, *map(_label, flags)))

    def render(self, model: Model | None) -> bytes:
        counted: Collector = self._registry
        if os.environ.get("PROMETHEUS_MULTIPROC_DIR"):
            counted = MultiProcessCollector(None)
        return generate_latest(counted) + generate_latest(_ModelAge(model))


class _ModelAge(Collector):
    def __init__(self, model: Model | None):
        self._model = model

    def collect(self) -> Iterator[Metric]:
        age = GaugeMetricFamily(
            "handsell_model_age_seconds",
            "Time since the active model was trained.",
            labels=["version"],
        )
        if model := self._model:
            age.add_metric([model.version], time.time() - model.manifest.trained_at.timestamp())
        yield age


def _label(flag: bool) -> str:
    return "true" if flag else "false"
