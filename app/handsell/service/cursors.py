"""Cursors carry the keys of the items shown so far, so any worker and any model can go on."""

import hmac
from array import array
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterable, Sequence
from hashlib import blake2s
from typing import NamedTuple

from handsell.errors import BadInput

MOST_KEYS = 1000
_SIGNATURE_SIZE = 12


class Cursor(NamedTuple):
    own: list[int]  # shown by this shelf
    beside: list[int]  # shown by the other shelves of its page


START = Cursor([], [])


def write_cursor(own: Sequence[int], beside: Sequence[int], subject: str, key: bytes) -> str:
    """`subject` says whose list it is, and of what. It is signed but not carried."""
    body = array("i", [len(own), *own, *beside[: MOST_KEYS - len(own)]]).tobytes()
    return urlsafe_b64encode(_sign(body, subject, key) + body).rstrip(b"=").decode()


def read_cursor(text: str, subject: str, keys: Iterable[bytes]) -> Cursor:
    try:
        raw = urlsafe_b64decode(text + "==")
    except ValueError:
        raw = b""
    signature, body = raw[:_SIGNATURE_SIZE], raw[_SIGNATURE_SIZE:]
    # The decoder passes over stray characters and spare bits, so check the spelling too.
    if urlsafe_b64encode(raw).rstrip(b"=").decode() != text or not any(
        hmac.compare_digest(signature, _sign(body, subject, key)) for key in keys
    ):
        raise BadInput(
            "The cursor is damaged, or is from another visitor or shelf. Send it as it was given, "
            "with the same shelf, visitor and items, or leave it out to start again.",
            field="cursor",
        )
    depth, *shown = array("i", body)
    return Cursor(shown[:depth], shown[depth:])


def _sign(body: bytes, subject: str, key: bytes) -> bytes:
    # Keyed BLAKE2 is a MAC at a third of the cost of HMAC. No subject holds a NUL.
    message = subject.encode() + b"\0" + body
    return blake2s(message, key=key[:32], person=b"cursor", digest_size=_SIGNATURE_SIZE).digest()
