"""An evaluation as tables, and as one self-contained page."""

from html import escape
from importlib.resources import files
from typing import NamedTuple

from handsell.training.evaluation import Evaluation, Figures
from handsell.training.plots import bars, lines

ACCURACY = {"recall": "recall", "ndcg": "NDCG", "hit_rate": "hit rate", "mrr": "MRR"}
BOUGHT = {  # by each dial
    "diversity": ("diversity", "Diversity within a list"),
    "freshness": ("age_days", "Mean age in days"),
    "novelty": ("bestsellers", "Share of bestsellers"),
}


class Section(NamedTuple):
    title: str
    plot: str
    header: list[str]
    rows: list[list[str]]


def headline(result: Evaluation) -> str:
    if not result.requests:
        return (
            "No visitor came back, so only `together` is tested. ± gives a 95% confidence interval."
        )
    return " ".join(
        [
            f"{result.requests:,} requests for {result.count} items",
            f"{'with' if result.repeats else 'without'} repeats; answers from {result.method}.",
            f"The candidates held {result.candidate_recall:.0%} of the answers.",
            "± gives a 95% confidence interval.",
            *result.notes,
        ]
    )


def sections(result: Evaluation) -> list[Section]:
    found = _for_you(result) if result.requests else []
    if result.together:
        found.append(_accuracy(f"Together: completing {result.baskets:,} baskets", result.together))
    return found


def _for_you(result: Evaluation) -> list[Section]:
    systems, bands = result.systems, result.by_history_length
    return [
        _accuracy("For you", systems),
        Section(
            "What the lists hold",
            "",
            ["system", "catalogue coverage", "bestsellers (top 1%)", "diversity"],
            [
                [
                    name,
                    f"{its['coverage']:.1%}",
                    f"{its['bestsellers']:.1%}",
                    f"{its['diversity']:.3f}",
                ]
                for name, its in systems.items()
            ],
        ),
        Section(
            "NDCG by length of history",
            lines(
                "NDCG",
                "events in the history",
                [band.history for band in bands],
                {name: [band.ndcg[name] for band in bands] for name in systems},
            ),
            ["events", "requests", *systems],
            [
                [
                    band.history,
                    f"{band.requests:,}",
                    *(f"{value:.3f}" for value in band.ndcg.values()),
                ]
                for band in bands
            ],
        ),
    ]


def html_report(result: Evaluation) -> str:
    parts = ["<h1>Handsell evaluation</h1>", f"<p>{escape(headline(result))}</p>"]
    for title, plot, header, rows in sections(result):
        table = _row("th", header) + "".join(_row("td", row) for row in rows)
        parts.append(f"<section><h2>{title}</h2>{plot}<div><table>{table}</table></div></section>")
    for dial, points in result.dials.items():
        settings = [f"{point['setting']:g}" for point in points]
        plots = (
            lines(title, dial, settings, {title: [point[measure] for point in points]}, width=400)
            for measure, title in (("ndcg", "NDCG"), BOUGHT[dial])
        )
        title = f"What {dial} costs, and what it buys"
        parts.append(f"<section><h2>{title}</h2><figure>{''.join(plots)}</figure></section>")
    style = files(__package__).joinpath("report.css").read_text(encoding="utf-8")
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>Handsell evaluation</title>'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<style>{style}</style><main>{''.join(parts)}</main></html>"
    )


def _accuracy(title: str, systems: dict[str, Figures]) -> Section:
    rows = [
        [name, *(f"{its[each]:.4f} ±{its[f'{each}_margin']:.3f}" for each in ACCURACY)]
        for name, its in systems.items()
    ]
    plot = bars("NDCG", {name: (its["ndcg"], its["ndcg_margin"]) for name, its in systems.items()})
    return Section(title, plot, ["system", *ACCURACY.values()], rows)


def _row(tag: str, cells: list[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"
