"""`handsell models import`."""

from pathlib import Path
from typing import Annotated

import typer

from handsell.cli.common import opened
from handsell.cli.training import report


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
        float | None, typer.Option(help="As in training. Unset, it comes from implicit's file.")
    ] = None,
    regularization: Annotated[
        float | None, typer.Option(help="As in training. Unset, it comes from implicit's file.")
    ] = None,
    frequency_exponent: Annotated[float, typer.Option(help="As in training.")] = 0,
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
