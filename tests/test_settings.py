import pickle
import re
from pathlib import Path

import pytest

from handsell.errors import BadInput
from handsell.settings import Settings, load_settings


@pytest.fixture
def load(tmp_path, monkeypatch):
    def load(toml="", variables=None, encoding="utf-8", **flags):
        (tmp_path / "handsell.toml").write_bytes(toml.encode(encoding))
        for name, value in ({"HOME": str(tmp_path)} | (variables or {})).items():
            monkeypatch.setenv(f"HANDSELL_{name}", value)
        return load_settings(**flags)

    return load


def test_flags_beat_variables_which_beat_the_file_even_within_a_table(load):
    settings = load(
        "port = 1\nworkers = 1\nhost = 'file'\n"
        "[training]\nfactors = 1\nseed = 1\nversions_kept = 1",
        {"PORT": "2", "WORKERS": "2", "TRAINING__FACTORS": "2", "TRAINING__SEED": "2"},
        port=3,
        workers=None,
        training={"factors": 3, "seed": None},
    )
    training = settings.training
    assert (settings.port, settings.workers, settings.host) == (3, 2, "file")
    assert (training.factors, training.seed, training.versions_kept) == (3, 2, 1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_windows_saves_it(load, encoding):
    settings = load('[browser]\r\npublic_fields = ["année"]\r\n', encoding=encoding)
    assert settings.browser.public_fields == ["année"]


def test_an_event_type_can_be_changed_in_part_or_added(load):
    types = load("[event_types]\npurchase.weight = 2\nshare = { weight = 0.5 }").event_types
    assert (types["purchase"].weight, types["purchase"].owns) == (2, True)
    assert (types["share"].weight, types["view"].weight) == (0.5, 0.3)
    assert "view" in load().event_types


@pytest.mark.parametrize(
    ("toml", "variables", "message"),
    [
        ("timezon = 'UTC'", {}, "no setting `timezon`; did you mean timezone"),
        ("[training]\nfactor = 8", {}, "`training.factor`; did you mean factors"),
        ("[shelves.a]\nfiltre = 'x'", {}, "`shelves.a.filtre`; did you mean filter"),
        ("_env_file = 'x'", {}, "no setting `_env_file`"),
        ("", {"APIKEY": "x"}, "HANDSELL_APIKEY is not a setting; did you mean HANDSELL_API_KEY"),
        ("", {"TRAINING__SED": "1"}, "`training.sed`; did you mean seed"),
        ("", {"PORT__X": "1"}, "(?i)port"),
        ("", {"BROWSER__ORIGINS": "https://a.example"}, "as JSON"),
        ("", {"TRUSTED_PROXIES": "10.0.0.1"}, "HANDSELL_TRUSTED_PROXIES, write .* JSON"),
        ("timezone = 'Europe/Londn'", {}, "did you mean Europe/London"),
        ("rating_scale = [5, 1]", {}, "lowest rating and then"),
        ("[browser]\norigins = ['shop.example/']", {}, "a scheme and a host"),
        ("[retention]\nevents = nan", {}, "retention.events"),
        ("[event_types.share]\nowns = true", {}, "event_types.share.weight"),
        ("port =\u00a01", {}, "line 1.*no-break spaces"),
        ("port = ", {}, "handsell.toml cannot be read.*line 1|end of document"),
        ("[browser]\npublishable_key = 'k'", {"API_KEY": "k"}, "cannot be the API key"),
    ],
)
def test_a_mistake_is_named(load, toml, variables, message):
    with pytest.raises(BadInput, match=message):
        load(toml, variables)


def test_secrets_are_never_shown(load):
    settings = load("", {"API_KEY": "hunter2", "DATABASE_URL": "postgresql://u:hunter2@db/x"})
    assert "hunter2" not in f"{settings!r} {settings.model_dump_json()}"
    assert pickle.loads(pickle.dumps(settings)).api_key.get_secret_value() == "hunter2"
    with pytest.raises(BadInput) as refusal:
        load("api_kye = 'hunter2'")
    assert "hunter2" not in str(refusal.value)


def test_empty_variables_and_those_of_kubernetes_are_no_settings(load):
    links = {"PORT": "tcp://10.0.0.1:80", "SERVICE_HOST": "10.0.0.1", "PORT_80_TCP_PROTO": "tcp"}
    settings = load("", links | {"API_KEY": ""})
    assert (settings.port, settings.api_key) == (8000, None)


def test_the_manual_names_every_setting():
    manual = (Path(__file__).parents[1] / "docs/settings.md").read_text()
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", manual))))
    names = set(Settings.model_fields)
    for table in ("browser", "retention", "training"):
        names |= set(Settings.model_fields[table].annotation.model_fields)
    assert names <= named
