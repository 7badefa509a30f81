from dataclasses import replace

import pytest

from handsell.errors import Conflict, NotFound
from handsell.model import folder
from handsell.model.versions import Versions
from handsell.service.engine import Engine
from handsell.service.home import open_store
from handsell.service.releasing import release, roll_back
from handsell.service.status import list_versions
from handsell.settings import load_settings


@pytest.fixture
def versions(home):
    return Versions(home / "models")


@pytest.fixture
def release_again(home, versions):
    """Releases the shop's model as a new version, with its validation score if one is given."""
    settings = load_settings(home=home, training={"versions_kept": 2})
    model = folder.load(versions.path(versions.choice().active))

    def again(ndcg=0.3):
        scores = {
            system: {"ndcg": score, "ndcg_margin": 0.01}
            for system, score in {"served": ndcg, "popular": 0.2}.items()
        }
        manifest = model.manifest.model_copy(update={"scores": scores})
        with open_store(settings) as store:
            return release(replace(model, manifest=manifest), store, settings).version

    return again


def test_a_model_worse_than_popularity_never_goes_live_or_crowds_out_others(
    versions, release_again
):
    first, second = versions.choice().active, release_again()
    rejected = [release_again(ndcg=0.01) for _ in range(3)][-1]
    assert versions.choice().active == second
    assert versions.names() == [first, second, rejected]
    assert "worse than popularity" in list_versions(versions)[0].fault
    with pytest.raises(Conflict, match="worse than popularity"):
        roll_back(versions, rejected)


def test_unpinning_takes_up_newer_training_but_not_what_was_rolled_back(versions, release_again):
    first, _ = versions.choice().active, release_again()
    roll_back(versions, first)
    assert versions.unpin().active == first

    roll_back(versions, first)
    newest = [release_again() for _ in range(3)][-1]
    assert versions.choice().active == first
    assert first in versions.names()
    assert versions.unpin().active == newest


def test_a_version_is_not_pruned_while_in_use(home, versions, release_again):
    with Engine(load_settings(home=home)) as engine:
        newest = [release_again() for _ in range(3)][-2:]
        assert versions.names() == [engine.model.version, *newest]
    last = release_again()
    assert versions.names() == [newest[-1], last]


def test_what_a_killed_run_left_is_never_listed_and_is_cleared(versions, release_again):
    before, half = versions.names(), versions.folder / ".drafts/model/half.npy"
    half.parent.mkdir(parents=True)
    half.touch()
    assert versions.names() == before
    version = release_again()
    assert not half.exists()
    assert not (versions.path(version) / half.name).exists()


def test_only_a_version_can_be_activated(versions):
    with pytest.raises(NotFound):
        roll_back(versions, "../data")
