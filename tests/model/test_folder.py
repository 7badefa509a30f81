import json
import shutil

import pytest

from handsell.errors import DamagedModel
from handsell.model.folder import load, save
from handsell.model.versions import Versions
from tests.service.worlds import opened


@pytest.fixture
def folder(home):
    return home / "models" / Versions(home / "models").choice().active


def flipped(path):
    content = bytearray(path.read_bytes())
    content[-1] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    "damage", [flipped, lambda path: path.write_bytes(b""), lambda path: path.unlink()]
)
def test_damage_to_any_file_is_named_on_loading(folder, damage):
    files = [path for path in folder.iterdir() if path.suffix in (".npy", ".json")]
    assert len(files) > 20
    for path in files:
        whole = path.read_bytes()
        damage(path)
        with pytest.raises(DamagedModel, match=path.name):
            load(folder)
        path.write_bytes(whole)
    assert load(folder).item_count == 240


def test_a_later_format_asks_for_an_upgrade(folder):
    manifest = folder / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(DamagedModel, match=r"format 99.*Upgrade"):
        load(folder)


def test_a_model_that_lacks_a_part_asks_for_training(folder, tmp_path):
    save(load(folder).with_arrays(predictors=None), tmp_path / "partial", store_id="any")
    with pytest.raises(DamagedModel, match=r"lists no 'predictors'.*handsell train"):
        load(tmp_path / "partial")


def test_no_user_or_order_is_named_in_it(folder):
    for path in folder.iterdir():
        assert b"u357" not in path.read_bytes()


@pytest.mark.parametrize("known_before", [[], ["stray", "tea-9", "baking-2"]])
def test_it_serves_from_another_store_whose_keys_differ_and_knows_none_of_its_users(
    home, tmp_path, known_before
):
    plain = {"diversity": 0, "freshness": 0, "novelty": 0, "count": 3}
    requests = [{"shelf": shelf, "item_ids": ["tea-2"]} for shelf in ("similar", "together")]
    with opened(home) as shop:
        expected = [shop.ids(**plain, **request) for request in requests]
    with opened(tmp_path) as other:
        other.put(*({"item_id": item_id} for item_id in known_before))
    shutil.copytree(home / "models", tmp_path / "models", dirs_exist_ok=True)
    with opened(tmp_path) as other:
        assert [other.ids(**plain, **request) for request in requests] == expected
        assert all(item.startswith("tea-") for item in other.ids(history=["tea-2"], **plain))
        assert not other.ask(user_id="u0")["personalized"]
