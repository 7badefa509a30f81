"""The permanent codes of event types."""

from collections.abc import Collection, Mapping

from handsell.errors import BadInput
from handsell.events import BUILT_IN_TYPES
from handsell.store import state
from handsell.store.database import Connection, Database


def type_names(source: Connection | Database) -> list[str]:
    return state.get(source, "event_types") or list(BUILT_IN_TYPES)


def register(database: Database, names: Collection[str]) -> dict[str, int]:
    """The codes of the built-in types and of these."""
    stored = type_names(database)
    if not set(names) <= set(stored):
        with database.writing() as tx:
            stored = list(dict.fromkeys([*type_names(tx), *names]))
            state.put(tx, "event_types", stored)
    return {name: stored.index(name) for name in [*BUILT_IN_TYPES, *names]}


def kind_of(name: str, kinds: Mapping[str, int]) -> int:
    if name not in kinds:
        known = ", ".join(kinds)
        raise BadInput(f"{name!r} is not a type of event; the types are {known}", field="type")
    return kinds[name]
