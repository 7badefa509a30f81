"""`handsell train`."""

import time
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from handsell.cli.common import opened, say, steps
from handsell.errors import HandsellError

if TYPE_CHECKING:
    from handsell.service.releasing import Outcome


def train(
    factors: Annotated[
        int | None, typer.Option(help="The length of each vector. Unset, it is tuned.")
    ] = None,
    factorizer: Annotated[
        Literal["wals", "sgd", "svd", "implicit"] | None,
        typer.Option(help="How the vectors are fitted. Unset, it is wals."),
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to fit on.")
    ] = None,
    retune: Annotated[
        bool, typer.Option("--retune", help="Choose settings afresh, not from the active model.")
    ] = False,
) -> None:
    """Train a new model version, check it, and make it the active one."""
    began = time.monotonic()
    flags = {"factors": factors, "factorizer": factorizer, "retune": retune or None}
    with opened(training=flags) as (settings, store), steps() as progress:
        from handsell.service.trainer import train_version

        outcome = train_version(store, settings, cluster=cluster, progress=progress)
    say(f"Trained in {time.monotonic() - began:.0f} s.")
    report(outcome)


def report(outcome: "Outcome") -> None:
    """Say what a new version holds and whether it went live. One that failed is an error."""
    manifest, version, active = outcome.manifest, outcome.version, outcome.choice.active
    recipe = manifest.settings
    say("Data: " + ", ".join(f"{manifest.counts[n]:,} {n}" for n in ("events", "users", "items")))
    say(f"Factors: {recipe.factors} ({recipe.factorizer})")
    if manifest.scores:
        scores = (f"{system} {its['ndcg']:.3f}" for system, its in manifest.scores.items())
        say("NDCG on held-out events: " + ", ".join(scores))
    for note in manifest.notes:
        say(note)
    if fault := manifest.fault():
        raise HandsellError(f"Model {version} did not go live: {fault}.")
    if outcome.live:
        say(f"Model {version} is active.")
    else:
        say(f"Model {version} is saved, but {active} is pinned: see `handsell models unpin`.")
