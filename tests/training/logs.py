"""Event logs with a planted answer, and models trained on them with no store."""

import numpy as np

from handsell.catalog.catalog import Catalog
from handsell.history import EVENT, EventLog, History
from handsell.pipeline.query import Query
from handsell.pipeline.recommend import recommend
from handsell.settings import Settings
from handsell.training.fitting import as_of
from handsell.training.train import train

START, DAY = 1_735_689_600, 86_400  # a midnight in UTC


def log_of(users, items, times, baskets=0):
    events = np.zeros(len(items), EVENT)
    events["item"], events["time"], events["basket"] = items, times, baskets
    events["value"], events["quantity"] = np.nan, 1
    return EventLog.of(np.asarray(users, np.int64), events)


def tasteful(users=1500, items=300, each=12, seed=0):
    """Users, items and times. User u takes the items i with i % 10 == u % 10, low numbers most."""
    random = np.random.default_rng(seed)
    who = np.repeat(np.arange(users), each)
    what = (items // 10 * random.random(len(who)) ** 2).astype(int) * 10 + who % 10
    return who, what, START + random.integers(60 * DAY, size=len(who))


def catalog_for(log, size):
    return as_of(Catalog.of({"item_id": key} for key in range(size)), log)


class Trained:
    def __init__(self, log, size, previous=None, **training):
        self.steps, self.catalog = [], catalog_for(log, size)
        settings = Settings(training=training)
        self.model = train(log, self.catalog, settings, previous, progress=self.steps.append)
        self.manifest = self.model.manifest

    def ask(self, at=START, **fields):
        lists = {name: np.array(v, np.int32) for name, v in fields.items() if isinstance(v, list)}
        return recommend(self.model, self.catalog, History(), Query(at=at, **fields | lists))
