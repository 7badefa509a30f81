"""Events and items in SQLite or PostgreSQL. `Store` is the door; the rest is how it works."""

from handsell.store.store import Store

__all__ = ["Store"]
