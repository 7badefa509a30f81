"""Who is calling: the secret key, the publishable key, or a token for one visitor."""

import hmac
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal, NamedTuple

import jwt

from handsell.api.problems import Unauthorized
from handsell.errors import Forbidden
from handsell.replies import Token
from handsell.service.secrets import Secrets

Credential = Literal["secret", "publishable", "token"]

NAMES: dict[Credential, str] = {
    "secret": "the secret key",
    "publishable": "the publishable key",
    "token": "a token",
}


class Caller(NamedTuple):
    credential: Credential
    user_id: str | None = None
    session_id: str | None = None
    issued_at: float = 0

    def check_names(self, user_id: object, session_id: object) -> None:
        """A browser may name its own visitor or nobody."""
        if user_id not in (None, self.user_id) or session_id not in (None, self.session_id):
            raise Forbidden(
                "A browser may not name another visitor. Leave out user_id and session_id, "
                "and send the visitor's own token."
            )


OPERATOR = Caller("secret")
PAGE = Caller("publishable")


def identify(
    headers: Iterable[tuple[bytes, bytes]], secrets: Secrets, publishable_key: str | None
) -> Caller:
    text = _presented(headers)
    if secrets.is_api_key(text):
        return OPERATOR
    if publishable_key and hmac.compare_digest(text.encode(), publishable_key.encode()):
        return PAGE
    return read_token(text, secrets)


def issue_token(secrets: Secrets, seconds: int, **visitor: str) -> Token:
    now = time.time()
    expiry = int(now) + seconds
    token = jwt.encode({**visitor, "iat": now, "exp": expiry}, _key(secrets.signing_key), "HS256")
    return Token(token=token, expires_at=datetime.fromtimestamp(expiry, UTC), **visitor)


def read_token(token: str, secrets: Secrets) -> Caller:
    for key in map(_key, secrets.signing_keys()):
        try:
            # Another replica's clock may be ahead, so `iat` can lie in this one's future.
            claims = jwt.decode(
                token, key, ["HS256"], options={"require": ["exp", "iat"], "verify_iat": False}
            )
        except jwt.ExpiredSignatureError:
            raise Unauthorized("The token has expired. Get another from POST /v1/tokens.") from None
        except jwt.InvalidTokenError:
            continue
        return Caller("token", claims.get("user_id"), claims.get("session_id"), claims["iat"])
    raise Unauthorized("This server does not know that key or token.")


def _presented(headers: Iterable[tuple[bytes, bytes]]) -> str:
    """A bearer token comes first: if a proxy adds the secret key, the token still limits it."""
    key = b""
    for name, value in headers:
        if name == b"authorization" and value[:7].lower() == b"bearer ":
            key = value[7:].lstrip()
            break
        if name == b"x-api-key":
            key = value
    if not key:
        raise Unauthorized("Send `X-API-Key: KEY` or `Authorization: Bearer KEY-OR-TOKEN`.")
    return key.decode(errors="replace")


def _key(secret: bytes) -> jwt.Key:
    return jwt.Key.load(secret, "HS256")
