"""`handsell models`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from handsell.cli.common import opened, out, say
from handsell.cli.training import report

if TYPE_CHECKING:
    from handsell.model.versions import Versions

app = typer.Typer(help="List model versions, roll back, or import one.", no_args_is_help=True)


@app.command("list")
def list_models(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
) -> None:
    """Show the versions, newest first, with their validation scores."""
    from pydantic_core import to_json
    from rich.table import Table

    from handsell.service.status import list_versions

    versions = _versions()
    choice, listed = versions.choice(), list_versions(versions)
    if as_json:
        facts = {"active": choice.active, "pinned": choice.pinned, "versions": listed}
        print(to_json(facts, indent=2).decode())
        return
    if not listed:
        say(f"There is no model in {versions.folder}. Run `handsell train`.")
        return
    table = Table("version", "state", "events", "items", "NDCG", "popular's", box=None)
    active = "active, pinned" if choice.pinned else "active"
    for each in listed:
        table.add_row(
            each.version,
            "unfit" if each.fault else active if each.active else "",
            *(f"{each.counts[name]:,}" if each.counts else "" for name in ("events", "items")),
            *(f"{each.scores[name]['ndcg']:.3f}" for name in ("served", "popular") if each.scores),
        )
    out.print(table)
    for each in listed:
        if each.fault:
            say(f"{each.version}: {each.fault}")


@app.command()
def activate(version: Annotated[str, typer.Argument(help="As `models list` shows it.")]) -> None:
    """Roll back, or forward, to a version, and pin it. Running servers follow."""
    from handsell.service.releasing import roll_back

    roll_back(_versions(), version)
    say(f"Model {version} is active, and pinned until `handsell models unpin`.")


@app.command()
def unpin() -> None:
    """Let new versions go live again, starting with any trained since the pin."""
    active = _versions().unpin().active
    say(f"No version is pinned. The active model is {active or 'none'}.")


@app.command("import")
def import_model(
    factors: Annotated[
        Path, typer.Argument(help="A .npy with a row for each item, or implicit's .npz.")
    ],
    item_ids: Annotated[
        Path, typer.Option(help="The id of each row: text with one on each line, or a .npy.")
    ],
    neighbours: Annotated[
        Path | None, typer.Option(help="A sparse .npz of items by items, in the same order.")
    ] = None,
    unobserved_weight: Annotated[
        float | None, typer.Option(help="As trained. Unset, it comes from implicit's file.")
    ] = None,
    regularization: Annotated[
        float | None, typer.Option(help="As trained. Unset, it comes from implicit's file.")
    ] = None,
    frequency_exponent: Annotated[float, typer.Option(help="As trained.")] = 0,
) -> None:
    """Make a model version from matrices computed elsewhere."""
    from handsell.service import model_import

    with opened() as (settings, store):
        outcome = model_import.import_model(
            store,
            settings,
            factors,
            item_ids,
            neighbours,
            unobserved_weight=unobserved_weight,
            regularization=regularization,
            frequency_exponent=frequency_exponent,
        )
    report(outcome)


def _versions() -> "Versions":
    from handsell.model.versions import Versions
    from handsell.settings import load_settings

    return Versions(load_settings().models_folder)
