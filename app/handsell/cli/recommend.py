"""`handsell recommend` and `handsell export recommendations`."""

from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from handsell.cli.common import err, out, say
from handsell.errors import BadInput

if TYPE_CHECKING:
    from handsell.schemas import ListRequest

ShelfName = Annotated[str, Option(help="A built-in shelf, or one from handsell.toml.")]
Count = Annotated[int, Option(help="Items in a list.")]
Filter = Annotated[str | None, Option(help="Such as 'price < 20'.")]
Repeats = Annotated[
    bool | None, Option("--repeats/--no-repeats", help="Allow what the user already has.")
]
Dial = Annotated[float | None, Option(help="From 0 (off) to 1.")]
Fields = Annotated[
    list[str] | None, Option("--field", "--fields", help="An item field to add. Repeat for more.")
]

_REASONS = {
    "because_of": "because of {}",
    "like_minded": "like-minded users have it",
    "similar": "like {}",
    "bought_together": "bought with {}",
    "again": "bought before",
    "recent": "seen lately",
}


def recommend(
    user_id: Annotated[str, Argument(help="An unknown user gets a newcomer's list.")],
    shelf: ShelfName = "for-you",
    count: Count = 10,
    filter: Filter = None,
    item_ids: Annotated[
        list[str] | None, Option("--item", help="What `similar` or `together` is about.")
    ] = None,
    repeats: Repeats = None,
    diversity: Dial = None,
    freshness: Dial = None,
    novelty: Dial = None,
    fields: Fields = None,
    as_json: Annotated[bool, Option("--json", help="Print the list as the API gives it.")] = False,
) -> None:
    """Show one user's list, with no server."""
    import orjson

    from handsell.service.engine import Engine
    from handsell.service.recommending import Recommender
    from handsell.settings import load_settings

    request = _request(
        user_id=user_id,
        shelf=shelf,
        count=count,
        filter=filter,
        item_ids=item_ids,
        repeats=repeats,
        diversity=diversity,
        freshness=freshness,
        novelty=novelty,
        fields=fields if as_json else ["title", *(fields or ())],
    )
    with Engine(load_settings()) as engine:
        snapshot = engine.snapshot(request.user_id)
        reply = Recommender(engine, counting=False).recommend(request, snapshot)
    if as_json:
        say(orjson.dumps(reply).decode())
        return
    _print_table(reply["items"])
    if reply["model"] is None:
        err.print("There is no model yet. Run `handsell train` for personal lists.")
    elif not len(snapshot.history.events):
        err.print(f"The user {user_id!r} has no events, so this is a newcomer's list.")
    for item_id in reply["unknown_item_ids"]:
        err.print(f"There is no item {item_id!r}.")


def export_recommendations(
    file: Annotated[Path, Argument(help="Ending in .csv, .jsonl or .parquet.")],
    shelf: ShelfName = "for-you",
    count: Count = 10,
    filter: Filter = None,
    repeats: Repeats = None,
    diversity: Dial = None,
    freshness: Dial = None,
    novelty: Dial = None,
    fields: Fields = None,
    at: Annotated[str | None, Option(help="When the lists will be read; by default now.")] = None,
    users: Annotated[Path | None, Option(help="A file of user ids; by default every user.")] = None,
    sent: Annotated[
        list[Path] | None,
        Option("--exclude-sent", help="An earlier export, not to be repeated. Repeat for more."),
    ] = None,
    track: Annotated[
        bool, Option("--track", help="Add recommendation ids, and count the lists in the stats.")
    ] = False,
    processes: Annotated[int | None, Option(min=1, help="By default, up to one a core.")] = None,
    cluster: Annotated[str | None, Option(help="The address of a Dask scheduler.")] = None,
) -> None:
    """Write a list for every user, under the same rules as the site."""
    from rich.progress import Progress

    from handsell.service import mailing
    from handsell.service.engine import Engine
    from handsell.service.recipients import read_sent, read_users
    from handsell.settings import load_settings

    request = _request(
        shelf=shelf,
        count=count,
        filter=filter,
        repeats=repeats,
        diversity=diversity,
        freshness=freshness,
        novelty=novelty,
        fields=fields,
        at=at,
    )
    bar = Progress(console=err, transient=True, disable=not err.is_terminal)
    with Engine(load_settings()) as engine, bar:
        task = bar.add_task("Making lists", total=None)
        mailed = mailing.export_recommendations(
            engine,
            file,
            request,
            users=read_users(users) if users else None,
            sent=chain.from_iterable(map(read_sent, sent or ())),
            track=track,
            processes=processes,
            cluster=cluster,
            progress=lambda done, total: bar.update(task, completed=done, total=total),
        )
    say(f"Wrote {mailed.users - mailed.empty:,} lists, {mailed.rows:,} rows, to {file}.")
    if mailed.cold:
        say(f"Lists that are not personal: {mailed.cold:,}.")
    if mailed.empty:
        say(f"Users with nothing eligible, and so no rows: {mailed.empty:,}.")


def _request(**fields: Any) -> "ListRequest":
    from pydantic import ValidationError

    from handsell.schemas import ListRequest

    try:
        return ListRequest(**fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInput(f"{first['loc'][0]}: {first['msg'].removeprefix('Value error, ')}") from None


def _print_table(items: list[dict[str, Any]]) -> None:
    from rich.table import Table

    if not items:
        err.print("Nothing is eligible for this list.")
        return
    names = [*dict.fromkeys(name for item in items for name in item["fields"])]
    table = Table("#", "item", *map(_plain, names), "score", "why", box=None)
    for place, item in enumerate(items, 1):
        reason, cells = item["reason"], (item["fields"].get(name, "") for name in names)
        cause = reason.get("title") or reason.get("item_id", "these")
        why = _REASONS.get(reason["kind"], reason["kind"]).format(cause)
        table.add_row(*map(_plain, (place, item["item_id"], *cells, f"{item['score']:.4g}", why)))
    out.print(table)


def _plain(value: object) -> str:
    """A title must not be able to steer the terminal."""
    text = ", ".join(value) if isinstance(value, list) else str(value)
    return "".join(letter if letter.isprintable() else " " for letter in text)
