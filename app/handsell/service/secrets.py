"""The API key and the key that signs tokens and cursors. The store holds them, for all replicas."""

import hmac
import logging
import time
from contextlib import suppress
from secrets import token_urlsafe
from typing import Any

from handsell.settings import Settings
from handsell.store import Store
from handsell.tables.replacing import replacing

KEYS = "keys"  # its name in the store's shared state
KEY_FILE = "api_key"

log = logging.getLogger(__name__)


class Secrets:
    def __init__(self, stored: dict[str, Any], settings: Settings):
        self.stored = stored
        self.api_key = settings.api_key.get_secret_value() if settings.api_key else stored["api"]
        self.signing_key: bytes = stored["signing"].encode()
        self._api_keys = [
            key.get_secret_value().encode()
            for key in (settings.api_key, settings.previous_api_key)
            if key
        ]
        self._generated = not settings.api_key

    def is_api_key(self, text: str) -> bool:
        given = text.encode(errors="surrogatepass")
        keys = self._api_keys + self._valid("api") if self._generated else self._api_keys
        return any(hmac.compare_digest(given, key) for key in keys)

    def signing_keys(self) -> list[bytes]:
        """Those that a signature may be by, newest first."""
        return self._valid("signing")

    def _valid(self, use: str) -> list[bytes]:
        retired = self.stored.get("retired")
        if retired and time.time() < retired["until"]:
            return [self.stored[use].encode(), retired[use].encode()]
        return [self.stored[use].encode()]


def load_secrets(store: Store, settings: Settings) -> Secrets:
    stored = store.state(KEYS) or store.set_state(KEYS, _new_keys(), replace=False)
    secrets = Secrets(stored, settings)
    if not settings.api_key:
        _keep_in_file(secrets.api_key, settings)
    return secrets


def rotate_secrets(store: Store, settings: Settings, grace_seconds: float = 0) -> Secrets:
    """Both keys change, since a leaked API key can have minted tokens."""
    old = load_secrets(store, settings).stored
    retired = {"api": old["api"], "signing": old["signing"], "until": time.time() + grace_seconds}
    store.set_state(KEYS, _new_keys() | ({"retired": retired} if grace_seconds else {}))
    return load_secrets(store, settings)


def _new_keys() -> dict[str, Any]:
    return {"api": f"sk_{token_urlsafe(32)}", "signing": token_urlsafe(48)}


def _keep_in_file(api_key: str, settings: Settings) -> None:
    path, line = settings.data_folder / KEY_FILE, f"{api_key}\n".encode()
    with suppress(OSError):  # `handsell keys show` serves where the folder is read-only
        if not path.exists() or path.read_bytes() != line:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with replacing(path) as file:
                file.write(line)
            log.info("The API key is in %s", path)
