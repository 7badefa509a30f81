"""Settings: flags, then HANDSELL_* variables, then handsell.toml in the home folder."""

import os
import re
import tomllib
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, get_args
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
)
from pydantic_core import ErrorDetails
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from handsell.errors import BadInput
from handsell.events import BUILT_IN_TYPES, EventType
from handsell.shelves import Dials, FieldName, Shelf, ShelfName

FILE_NAME = "handsell.toml"
PREFIX = "HANDSELL_"

Factorizer = Literal["wals", "sgd", "svd", "implicit"]


def _origin(text: str) -> str:
    if text != "*" and not re.fullmatch(r"https?://[^/\s*?#@]+/?", text, re.IGNORECASE):
        raise ValueError("an origin is a scheme and a host, such as https://shop.example")
    return text.lower().rstrip("/")


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Browser(Table):
    origins: list[Annotated[str, AfterValidator(_origin)]] = []
    publishable_key: str | None = Field(None, min_length=1)
    public_fields: list[FieldName] = []
    requests_per_minute: int = Field(600, ge=1)
    guests_per_hour: int = Field(120, ge=1)
    guests_per_item: int = Field(10, ge=1)


class Retention(Table):
    """How many days each kind of record is kept."""

    impressions: float = Field(30, gt=0)
    served_lists: float = Field(90, gt=0)
    events: float | None = Field(None, gt=0)


class Training(Table):
    factorizer: Factorizer = "wals"
    objective: Literal["weighted", "zeros", "observed"] = "weighted"
    # Tuning chooses each of these four that is left unset.
    factors: int | None = Field(None, ge=1, le=1024)
    unobserved_weight: float | None = Field(None, ge=0)
    regularization: float | None = Field(None, ge=0)
    frequency_exponent: float | None = Field(None, ge=0, le=1)
    seed: int = Field(0, ge=0, lt=2**32)
    retune: bool = False

    automatic: bool = True
    change_share: float = Field(0.1, gt=0)
    pause_minutes: float = Field(10, ge=0)
    versions_kept: int = Field(5, ge=1)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_nested_delimiter="__",
        env_ignore_empty=True,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
    )

    home: Path = Path()
    api_key: SecretStr | None = None
    previous_api_key: SecretStr | None = None
    database_url: SecretStr | None = None

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    workers: int = Field(1, ge=1, le=256)
    trusted_proxies: list[str] = ["127.0.0.1", "::1"]
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    access_log: bool = True

    timezone: str = "UTC"
    rating_scale: tuple[float, float] | None = None
    event_types: dict[str, EventType] = {}
    dials: Dials = Dials()
    shelves: dict[ShelfName, Shelf] = {}
    browser: Browser = Browser()
    retention: Retention = Retention()
    training: Training = Training()

    @cached_property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def data_folder(self) -> Path:
        return self.home / "data"

    @property
    def models_folder(self) -> Path:
        return self.home / "models"

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().absolute()

    @field_validator("api_key", "previous_api_key", "database_url")
    @classmethod
    def _unset_when_empty(cls, key: SecretStr | None) -> SecretStr | None:
        return key or None

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            hint = _hint(name, available_timezones()) or "; use a name such as Europe/London"
            raise ValueError(f"no time zone is called {name!r}{hint}") from None
        return name

    @field_validator("rating_scale")
    @classmethod
    def _rising(cls, scale: tuple[float, float] | None) -> tuple[float, float] | None:
        if scale and scale[0] >= scale[1]:
            raise ValueError("give the lowest rating and then the highest, such as [1, 5]")
        return scale

    @field_validator("event_types", mode="before")
    @classmethod
    def _over_built_in_types(cls, changes: Any) -> Any:
        if not isinstance(changes, dict):
            return changes
        types: dict[str, Any] = dict(BUILT_IN_TYPES)
        for name, change in changes.items():
            if not re.fullmatch(r"[a-z][a-z0-9_-]{0,63}", name):
                raise ValueError(f"name {name!r} with small letters, digits, '_' and '-'")
            is_partial = name in BUILT_IN_TYPES and isinstance(change, dict)
            types[name] = BUILT_IN_TYPES[name].model_dump() | change if is_partial else change
        return types

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        home = Path(init_settings().get("home") or os.environ.get(f"{PREFIX}HOME", ""))
        file = read_file(home.expanduser() / FILE_NAME)
        return init_settings, _Variables(settings_cls), InitSettingsSource(settings_cls, file)


def load_settings(**flags: Any) -> Settings:
    """A flag of None was not given. A table is given as a dict, and merges with the file's."""
    try:
        settings = Settings(**_given(flags))
    except SettingsError as error:
        name = PREFIX + str(error).split('"')[1].upper()
        raise BadInput(f'In {name}, write a list or a table as JSON, such as ["a", "b"].') from None
    except ValidationError as error:
        raise BadInput("\n".join(map(_describe, error.errors()))) from None
    if settings.api_key and settings.api_key.get_secret_value() == settings.browser.publishable_key:
        raise BadInput("browser.publishable_key is shown to everyone, so it cannot be the API key.")
    return settings


class _Variables(EnvSettingsSource):
    """Refuses a misspelt variable, which the library would pass over."""

    # Kubernetes sets these in every pod beside a service that is named handsell.
    _SERVICE_LINK = re.compile(r"\w*_(service_host|service_port|port_\d+_tcp)\w*=.*|\w*=tcp://.*")

    def __call__(self) -> dict[str, Any]:
        self.env_vars = {
            name: value
            for name, value in self.env_vars.items()
            if name.startswith(PREFIX.lower())
            and not self._SERVICE_LINK.fullmatch(f"{name}={value}")
        }
        known = {PREFIX + name.upper(): field for name, field in Settings.model_fields.items()}
        tables = tuple(f"{name}__" for name in known if _names_in(known[name].annotation))
        for name in map(str.upper, self.env_vars):
            if name not in known and not name.startswith(tables):
                raise BadInput(f"The variable {name} is not a setting{_hint(name, known) or '.'}")
        return super().__call__()


def _given(flags: dict[str, Any]) -> dict[str, Any]:
    return {
        name: _given(value) if isinstance(value, dict) else value
        for name, value in flags.items()
        if value is not None
    }


def read_file(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    import ftfy  # slow to import, and most commands run with no file

    try:
        text, _ = ftfy.guess_bytes(path.read_bytes())
        values = tomllib.loads(text.removeprefix("\ufeff"))
    except tomllib.TOMLDecodeError as error:
        is_pasted = re.search("[\u00a0“”‘’]", text)
        hint = " Retype any no-break spaces and curly quotes." if is_pasted else ""
        raise BadInput(f"{path} cannot be read: {error}.{hint}") from None
    except (OSError, UnicodeError) as error:
        raise BadInput(f"{path} cannot be read: {error}") from None
    if "home" in values:
        raise BadInput(f"{path} cannot set `home`, the folder that it is in. Set {PREFIX}HOME.")
    return values


def _describe(error: ErrorDetails) -> str:
    """Never quotes the value, which may be a secret."""
    name = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        hint = _hint(str(error["loc"][-1]), _names_in(Settings))
        return f"There is no setting `{name}`{hint or '.'}"
    return f"Setting `{name}`: {error['msg'].removeprefix('Value error, ')}"


def _names_in(kind: Any) -> set[str]:
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        fields = kind.model_fields
        return set(fields).union(*(_names_in(field.annotation) for field in fields.values()))
    return set().union(*map(_names_in, get_args(kind)))


def _hint(name: str, known: Iterable[str]) -> str:
    nearest = get_close_matches(name, set(known) - {name}, n=1, cutoff=0.7)
    return f"; did you mean {nearest[0]}?" if nearest else ""
