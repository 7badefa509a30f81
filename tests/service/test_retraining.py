from datetime import UTC, datetime, timedelta

import psutil
import pytest
from filelock import Timeout

from handsell.catalog.catalog import Catalog
from handsell.items import Item
from handsell.model.versions import Versions
from handsell.service.engine import Engine
from handsell.service.home import open_store
from handsell.service.retraining import reason_to_train, why_not_automatic
from handsell.service.trainer import Marks, Run, train_version
from handsell.settings import Training, load_settings
from tests import shop
from tests.running import Server, eventually

NOW = datetime(2025, 7, 1, tzinfo=UTC)
TRAINED = Marks(events=5000, items=200, imports=2)


@pytest.fixture(scope="module")
def served(copy_of_shop):
    with Engine(load_settings(home=copy_of_shop())) as engine:
        return engine.current()


def reason(served, minutes, error=None, **marks):
    then = NOW - timedelta(minutes=minutes)
    last = Run(reason="", started_at=then, finished_at=then, marks=TRAINED, error=error)
    return reason_to_train(served, TRAINED._replace(**marks), last, Training(), NOW)


@pytest.mark.parametrize(
    ("minutes", "change", "expected"),
    [
        (5000, {}, None),
        (11, {"events": 5499}, None),
        (11, {"events": 5500}, "many events are new"),
        (9, {"events": 5500}, None),
        (1, {"events": 10_001}, "many events are new"),
        (1, {"events": 10_001, "error": "It ran out of memory."}, None),
        (11, {"items": 220}, "many items are new"),
        (11, {"erasures": 1}, "a user was erased"),
        (24 * 60, {"events": 5001}, "a day has passed"),
    ],
)
def test_reasons_to_train(served, minutes, change, expected):
    assert reason(served, minutes, **change) == expected


def test_drift_calls_for_training_but_a_pin_forbids_it(home):
    settings = load_settings(home=home)
    with Engine(settings) as engine:
        engine.store.put_items(
            [Item(item_id=f"tea-{n}", title=f"quasar nebula pulsar{n}") for n in range(40)]
        )
        assert "drifted" in reason(engine.current(), 11)
        assert why_not_automatic(engine.model, engine.store, settings) is None
        engine.activate(engine.model.version)
        assert "pinned" in why_not_automatic(engine.model, engine.store, settings)


def test_a_training_keeps_others_out_with_no_help_from_the_database(home):
    def intrude(step):
        Versions(settings.models_folder).training().acquire(blocking=False)

    settings = load_settings(home=home)
    with open_store(settings) as store, pytest.raises(Timeout):
        train_version(store, settings, progress=intrude)


def test_an_empty_server_trains_by_itself_and_outlives_a_killed_training(tmp_path):
    settings = {"training__automatic": "true", "training__pause_minutes": 0.02}
    with Server(tmp_path, **settings) as server:
        http = server.http
        assert http.get("/v1/recommendations").json()["model"] is None
        http.post("/v1/events", json={"events": shop.events()[:1000]}).raise_for_status()

        (trainer,) = eventually(psutil.Process(server.process.pid).children)
        eventually(lambda: trainer.nice() >= min(19, psutil.Process().nice() + 10))
        trainer.kill()
        eventually(lambda: "was killed" in server.log())

        eventually(lambda: http.get("/v1/recommendations").json()["model"], seconds=600)
        status = http.get("/v1/models").json()
        assert status["training"]["reason"] == "there is no model yet"
        assert status["data"]["events"] == status["versions"][0]["counts"]["events"]


def test_titles_for_the_items_of_a_model_with_no_text_are_a_reason(served):
    model, catalog = served
    textless = model.with_arrays(content=None)
    assert reason((textless, catalog.replaced(content=None)), 11) == "the items have titles now"
    assert reason((textless, Catalog.of([{"item_id": "untitled"}])), 11) is None
