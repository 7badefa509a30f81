"""What came of the lists that were served, by shelf, by arm and by day."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

from handsell.events import Kind
from handsell.schemas import ArmStats, Day, ShelfStats, Stats
from handsell.service.inference import Sums, difference, judge, rate
from handsell.service.plans import Rota
from handsell.shelves import Goal
from handsell.store import Store, served

_GOALS: dict[int, Goal] = {Kind.CLICK: "click", Kind.PURCHASE: "purchase"}

Credits = dict[tuple[str, Goal], Counter[str]]  # for a cell and a goal, the events of each list


@dataclass
class Ledger:
    """Of one shelf, or of one line."""

    sums: dict[Goal, Sums] = field(default_factory=lambda: {g: Sums() for g in _GOALS.values()})
    days: defaultdict[int, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def results(self) -> dict[str, Any]:
        def counts(of: Counter[str]) -> dict[str, Any]:
            return {"lists": of["list"], "clicks": of["click"], "purchases": of["purchase"]}

        return counts(sum(self.days.values(), Counter())) | {
            "visitors": round(self.sums["click"].visitors),
            "click_rate": rate(self.sums["click"]),
            "purchase_rate": rate(self.sums["purchase"]),
            "days": [Day(day=_date(day), **counts(each)) for day, each in self.days.items()],
        }


Ledgers = defaultdict[tuple[str, str], Ledger]  # by ("shelf", its name) or ("line", its hash)


def stats(store: Store, rotas: Mapping[str, Rota], first_day: int) -> Stats:
    experiments = {name: rota for name, rota in rotas.items() if rota.arms}
    lines = [plan.line for rota in experiments.values() for plan in rota.arms]
    ledgers = _ledgers(store, first_day, lines)
    names = sorted({name for by, name in ledgers if by == "shelf"} | experiments.keys())
    shelves = [_shelf(name, experiments.get(name), ledgers) for name in names]
    return Stats(since=_date(first_day), shelves=shelves)


def _shelf(name: str, experiment: Rota | None, ledgers: Ledgers) -> ShelfStats:
    arms, verdict = [], None
    if experiment:
        goal = experiment.shelf.goal
        by_arm = {str(plan.arm): ledgers["line", plan.line] for plan in experiment.arms}
        sums = {arm: ledger.sums[goal] for arm, ledger in by_arm.items()}
        first = next(iter(sums))
        for arm, ledger in by_arm.items():
            gap = None if arm == first else difference(sums[arm], sums[first], len(sums))
            arms.append(ArmStats(arm=arm, difference=gap, **ledger.results()))
        verdict = judge(sums, goal)
    return ShelfStats(shelf=name, arms=arms, experiment=verdict, **ledgers["shelf", name].results())


def _ledgers(store: Store, first_day: int, lines: list[str]) -> Ledgers:
    """The database sums up all visitors. Only those with a click or a purchase come here singly."""
    credits = _credits(store, first_day)
    ledgers: Ledgers = defaultdict(Ledger)
    visitors: defaultdict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    with store.database.reading() as tx:
        for shelf, line, day, lists in served.daily(tx, first_day):
            for group in (("shelf", shelf), ("line", line)):
                ledgers[group].days[day]["list"] += lists
        shelves = [name for by, name in ledgers if by == "shelf"]
        for by, among in (("shelf", shelves), ("line", lines)):
            for name, *spread in served.spread(tx, first_day, by, among):
                ledgers[by, name].sums = {goal: Sums(*spread) for goal in _GOALS.values()}

        credited = {served.visitor_in(cell) for cell, _ in credits}
        for day, visitor, line, shelf, lists in served.of_visitors(tx, first_day, credited):
            cell = served.cell_of(day, visitor, line)
            for by, name in (("shelf", shelf), ("line", line)):
                visitors[by, name, visitor]["list"] += lists
                for goal in _GOALS.values():
                    if events := credits.get((cell, goal)):
                        ledgers[by, name].days[day][goal] += events.total()
                        # Made-up ids must not give more hits than there were lists.
                        visitors[by, name, visitor][goal] += min(len(events), lists)

    for (by, name, visitor), own in visitors.items():
        for goal, sums in ledgers[by, name].sums.items():
            if visitor == served.ANONYMOUS:
                sums.add_hits(1, 1, visitors=own[goal])
            else:
                sums.add_hits(own["list"], own[goal])
    return ledgers


def _credits(store: Store, first_day: int) -> Credits:
    credits: Credits = defaultdict(Counter)
    # From a day earlier, since the sender's clock may be behind.
    for list_id, kind, _ in store.credited((first_day - 1) * served.DAY):
        if goal := _GOALS.get(kind):
            credits[list_id[: served.CELL_LENGTH], goal][list_id] += 1
    return credits


def _date(day: int) -> date:
    return date(1970, 1, 1) + timedelta(day)
