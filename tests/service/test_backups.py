from zipfile import ZipFile

import pytest

from handsell.errors import BadInput, Conflict, NotFound
from handsell.events import Event
from handsell.service.backups import back_up, restore
from handsell.service.engine import Engine
from handsell.service.secrets import rotate_secrets
from handsell.settings import load_settings


@pytest.fixture
def settings(copy_of_shop):
    return load_settings(home=copy_of_shop("timezone = 'Asia/Tokyo'"))


@pytest.fixture
def archive(settings, tmp_path):
    back_up(settings, tmp_path / "shop.zip")
    return tmp_path / "shop.zip"


def contents(home):
    with Engine(load_settings(home=home)) as engine:
        store, secrets = engine.store, engine.secrets
        data = store.counts(), store.user_events("u1"), engine.current().catalog.fields(0)
        return (
            data,
            engine.model.version,
            secrets.api_key,
            secrets.signing_key,
            engine.settings.zone,
        )


def test_a_backup_restores_everything_to_a_new_home(settings, archive, tmp_path):
    assert archive.stat().st_mode & 0o777 == 0o600
    restore(load_settings(home=tmp_path / "new"), archive)
    assert contents(tmp_path / "new") == contents(settings.home)


def test_restoring_undoes_events_but_not_erasures_or_rotations(settings, archive):
    with Engine(settings) as engine:
        engine.store.add_events([[Event(user_id="later", item_id="tea-1")]])
        engine.store.erase("u1")
        key = rotate_secrets(engine.store, settings).api_key
    restore(settings, archive)
    with Engine(settings) as engine:
        kept = [user for user in ("later", "u1", "u2") if len(engine.store.history(user).events)]
        assert (kept, engine.secrets.api_key) == (["u2"], key)


def test_restoring_is_refused_while_another_machine_uses_the_database(
    archive, postgres_url, tmp_path
):
    here, there = (load_settings(home=tmp_path / name, database_url=postgres_url) for name in "ab")
    with Engine(there), pytest.raises(Conflict, match="Stop it first"):
        restore(here, archive)
    assert restore(here, archive).counts.items == 240


def test_a_corrupt_store_is_set_aside(settings, archive):
    before = contents(settings.home)
    (settings.data_folder / "handsell.db").write_bytes(b"not a database" * 1000)
    (note,) = restore(settings, archive).notes
    assert "damaged" in note
    assert contents(settings.home) == before


@pytest.mark.parametrize(
    "spoil",
    [
        lambda whole: b"",
        lambda whole: whole[: len(whole) // 2],
        lambda whole: whole[:5000] + bytes(50) + whole[5050:],
        lambda whole: whole.replace(b"handsell.db", b"handsell.xx"),
        lambda whole: whole.replace(b"model/traits", b"model/traitz"),
    ],
)
def test_a_bad_archive_changes_nothing(settings, archive, spoil):
    def files():
        return {path: path.is_file() and path.read_bytes() for path in settings.home.rglob("*")}

    archive.write_bytes(spoil(archive.read_bytes()))
    before = files()
    with pytest.raises(BadInput, match="not a whole Handsell backup"):
        restore(settings, archive)
    assert files() == before


def test_a_trial_restore_is_not_pointed_at_the_live_database(settings, tmp_path):
    (settings.home / "handsell.toml").write_text(f"database_url = 'sqlite:///{tmp_path}/live.db'")
    back_up(settings, tmp_path / "shop.zip")
    (note,) = restore(load_settings(home=tmp_path / "trial"), tmp_path / "shop.zip").notes
    assert "another database" in note
    assert load_settings(home=tmp_path / "trial").database_url is None


def test_a_backup_needs_a_store_and_overwrites_no_other_kind_of_file(settings, tmp_path):
    with pytest.raises(NotFound, match="no store"):
        back_up(load_settings(home=tmp_path), tmp_path / "shop.zip")
    with ZipFile(tmp_path / "orders.zip", "w") as orders:
        orders.writestr("orders.csv", "user_id,item_id")
    for path in settings.data_folder / "handsell.db", tmp_path / "orders.zip":
        with pytest.raises(BadInput, match="not a backup"):
            back_up(settings, path)
