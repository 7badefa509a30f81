from dataclasses import replace

import numpy as np
import pytest

from handsell.history import FIRST_IN_ORDER
from handsell.pipeline.query import Query
from handsell.training.leeway import COST, with_leeway
from handsell.training.measures import Question, replay
from handsell.training.worth import appraised
from tests.training.logs import START, Trained, log_of, tasteful

PLAIN = Query(at=0)
DIALLED = replace(PLAIN, diversity=0.1, freshness=0.1, novelty=0.1)


@pytest.fixture(scope="module")
def shop():
    users, items, times = tasteful()
    log = log_of(users, items, FIRST_IN_ORDER + times.argsort().argsort())
    trained = Trained(log, 300)
    trained.asked = [Question(log.history(row), START, None) for row in range(200)]
    return trained


def cost(shop, ranker):
    model = shop.model.with_arrays(ranker=ranker)
    plain, dialled = (
        sum(worths.sum() for _, worths in appraised(model, shop.catalog, shop.asked, query))
        for query in (PLAIN, DIALLED)
    )
    return 1 - dialled / plain


def test_dials_are_held_back_where_scores_are_close_and_let_out_where_they_are_not(shop):
    steep = shop.model.arrays.ranker
    flat = steep._replace(output=steep.output * np.float32(0.15), leeway=1.0)
    assert steep.leeway > 1
    assert cost(shop, flat) > 2 * COST
    for ranker in (steep, flat):
        fitted = with_leeway(ranker, shop.model, shop.catalog, shop.asked, PLAIN)
        assert cost(shop, fitted) <= COST < cost(shop, fitted._replace(leeway=1.3 * fitted.leeway))


def test_leeway_leaves_lists_without_dials_and_other_shelves_alone(shop):
    wide = shop.model.with_arrays(ranker=shop.model.arrays.ranker._replace(leeway=50.0))
    asked = [each._replace(page=np.array([3], np.int32)) for each in shop.asked[:20]]
    for query, same in (PLAIN, True), (replace(DIALLED, shelf="similar"), True), (DIALLED, False):
        lists = [replay(model, shop.catalog, asked, query) for model in (shop.model, wide)]
        assert (lists[0] == lists[1]) == same
