"""Random shops, and the rules of a list stated again in plain Python, with no product code."""

import random
from collections import Counter, defaultdict
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from handsell.events import Event
from handsell.items import Item
from handsell.schemas import ListRequest
from handsell.service.engine import Engine
from handsell.service.home import open_store
from handsell.service.recommending import Recommender
from handsell.service.trainer import train_version
from handsell.settings import load_settings

NOW = datetime(2025, 7, 1, tzinfo=UTC)
GENRES = ["sea", "crime", "space", "garden", "war"]
WORDS = ["harbour", "storm", "letter", "orchard", "engine", "winter", "river", "mirror", "signal"]
BASES = ["for-you", "similar", "together", "popular", "trending", "new", "recent", "again"]
TYPES = {"purchase": 8, "interaction": 2, "rating": 2, "view": 3, "click": 2, "add_to_cart": 1}
TYPES |= {"bookmark": 1, "impression": 3, "dislike": 1, "return": 2}


class Shop:
    """A recommender on a real store, asked as the API asks it."""

    def __init__(self, engine, **options):
        self.engine, self.store = engine, engine.store
        self.recommender = Recommender(engine, **options)

    def call(self, method, request, visible=None):
        snapshot = self.engine.snapshot(request.user_id, request.session_id)
        return getattr(self.recommender, method)(request, snapshot, visible)

    def ask(self, visible=None, **fields):
        return self.call("recommend", ListRequest(**fields), visible)

    def ids(self, **fields):
        return ids(self.ask(**fields))

    def send(self, *events):
        (receipt,) = self.store.add_events([[Event(**event) for event in events]])
        assert not isinstance(receipt, Exception), receipt

    def put(self, *items):
        self.store.put_items([Item(**item) for item in items])


@contextmanager
def opened(home, **options):
    with Engine(load_settings(home=home)) as engine:
        yield Shop(engine, **options)


def ids(reply):
    return [item["item_id"] for item in reply["items"]]


def random_filter(rng, depth=0):
    """Its text, and the same condition as a function of an item."""
    limit, genre, author = rng.randrange(5, 45), rng.choice(GENRES), f"a{rng.randrange(6)}"
    simple = [
        (f"price < {limit}", lambda item: item.get("price", limit) < limit),
        (f"price >= {limit}", lambda item: item.get("price", 0) >= limit),
        (f'genres has "{genre}"', lambda item: genre in item.get("genres", ())),
        (f'author in ("a0", "{author}")', lambda item: item.get("author") in ("a0", author)),
        ("price is missing", lambda item: "price" not in item),
    ]
    if depth == 2 or rng.random() < 0.5:
        return rng.choice(simple)
    (left, passes), (right, also) = random_filter(rng, depth + 1), random_filter(rng, depth + 1)
    return rng.choice(
        [
            (f"not ({left})", lambda item: not passes(item)),
            (f"({left}) and ({right})", lambda item: passes(item) and also(item)),
            (f"({left}) or ({right})", lambda item: passes(item) or also(item)),
        ]
    )


class World:
    """What was put in the store, kept as plain values."""

    def __init__(self, home, seed, size, trained):
        self.rng = rng = random.Random(seed)
        self.items, self.deleted, self.events = {}, set(), defaultdict(list)
        self.users = [f"u{number}" for number in range(max(3, size // 4))]
        self.filters, self._clock = {}, NOW - timedelta(days=60)
        self._names = [f"i{number}" for number in range(size)]
        self.shelves = {f"our-{base}": self._random_shelf(base) for base in BASES}
        self.settings = load_settings(home=home, shelves=self.shelves, rating_scale=(1, 5))

        early = self._names[: max(2, size * 9 // 10)]
        with open_store(self.settings) as store:
            self._stock(store, early)
            self._trade(store, [*early, "only-in-events"], 6 * size)
            self.baskets = self._baskets() if trained else []
            if trained:
                train_version(store, self.settings)
            self._stock(store, self._names[len(early) :] + rng.sample(early, size // 10))
            self._trade(store, list(self.items), size)
            for name in rng.sample(self._names, size // 15):
                store.delete_item(name)
                self.deleted.add(name)
                self.items[name] = {}  # its group goes with its other fields

    def request(self, shelf=None):
        """The fields of a request that its shelf can honour."""
        rng, names = self.rng, list(self.items)
        shelf = shelf or rng.choice([*BASES, *self.shelves])
        rules = self.rules(shelf)

        def some(most):
            return rng.sample(names, rng.randint(1, min(most, len(names))))

        fields = {"shelf": shelf, "count": rng.choice([1, 5, 10, 30, 100]), "at": NOW}
        optional = {
            "user_id": (0.8, rng.choice([*self.users, "stranger"])),
            "history": (0.3, [*some(4), "no-such-item"]),
            "exclude": (0.3, some(20)),
            "candidates": (0.15, some(150)),
            "filter": (0.4, self._filter()),
            "repeats": (0.3 * ("repeats" not in rules), True),
            "interests": (0.2 * (rules["base"] == "for-you"), rng.choice(WORDS)),
            "item_ids": (rules["base"] in ("similar", "together"), some(3)),
        } | {dial: (0.3, rng.choice([0, 0.5, 1])) for dial in ("diversity", "freshness", "novelty")}
        return fields | {name: v for name, (odds, v) in optional.items() if rng.random() < odds}

    def rules(self, shelf):
        return self.shelves.get(shelf, {"base": shelf})

    def group(self, name):
        return self.items[name].get("group_id") or ("alone", name)

    def eligible(self, request, shown=()):
        rules = self.rules(request["shelf"])
        owned, disliked, _, _ = self._standing(request)
        repeats = request.get("repeats") or rules.get("repeats")
        if repeats or rules["base"] in ("recent", "again"):
            owned = set()
        barred = {*owned, *disliked, *request.get("item_ids", ()), *shown}
        barred_groups = set(map(self.group, barred))
        filters = [self.filters[f["filter"]] for f in (request, rules) if "filter" in f]
        return {
            name
            for name, item in self.items.items()
            if name not in self.deleted
            and item.get("available", True)
            and item.get("published_at", NOW) <= NOW <= item.get("expires_at", NOW)
            and all(passes(item) for passes in filters)
            and name in request.get("candidates", self.items)
            and name not in request.get("exclude", ())
            and self.group(name) not in barred_groups
        }

    def faults(self, request, listed, shown=()):
        """Every way in which a list breaks the rules."""
        rules, eligible = self.rules(request["shelf"]), self.eligible(request, shown)
        caps, pins = rules.get("max_per", {}), rules.get("pins", {})
        groups = set(map(self.group, listed))
        used = Counter(label for name in listed for label in self._labels(name, caps))
        faults = [f"{name} is ineligible" for name in listed if name not in eligible]
        faults += ["one item or group twice"] * (len(groups) < len(listed))
        faults += ["too long"] * (len(listed) > request["count"])
        faults += [f"{label} is over its cap" for label in used if used[label] > caps[label[0]]]

        _, _, liked, bought = self._standing(request)
        cart = set(request.get("item_ids", ()))
        alongside = {name for basket in self.baskets if basket & cart for name in basket}
        drawn_from = {"recent": liked, "again": bought, "together": alongside, "search": set()}
        source = drawn_from.get(rules["base"], eligible)
        if rules["base"] in ("recent", "again"):
            faults += [f"{name} is invented" for name in listed if name not in {*source, *pins}]
        if len(listed) < request["count"]:
            faults += [
                f"short, though {name} would fit"
                for name in source & eligible
                if self.group(name) not in groups
                and all(used[label] < caps[label[0]] for label in self._labels(name, caps))
            ]
        return faults

    def _labels(self, name, caps):
        item = self.items[name]
        values = {
            "author": [item["author"]] if "author" in item else [],
            "genres": item.get("genres", []),
        }
        return [(field, value) for field in caps for value in values[field]]

    def _standing(self, request):
        """What the visitor owns, dislikes, has shown any liking for, and has bought."""
        events = self.events.get(request.get("user_id"), []) + [
            {"item_id": name, "type": "interaction"}
            for name in request.get("history", ())
            if name in self.items
        ]
        quantities, stars, had = Counter(), {}, defaultdict(set)
        for event in events:
            name, kind, quantity = event["item_id"], event["type"], event.get("quantity", 1)
            had[kind].add(name)
            if kind in ("purchase", "return"):
                change = quantity if kind == "purchase" else -quantity
                quantities[name] = max(0, quantities[name] + change)
            if kind == "rating":
                stars[name] = event["value"]
        bought = had["interaction"] | set(+quantities)
        disliked = had["dislike"] | {name for name in stars if stars[name] <= 2}
        seen = had["view"] | had["click"] | had["add_to_cart"] | had["bookmark"]
        return bought | had["rating"], disliked, bought | had["rating"] | seen, bought

    def _baskets(self):
        """The orders so far, less whatever their buyer returned or disliked."""
        orders = defaultdict(set)
        for user, events in self.events.items():
            _, disliked, _, _ = self._standing({"user_id": user})
            regretted = disliked | {e["item_id"] for e in events if e["type"] == "return"}
            for event in events:
                if event["type"] == "purchase" and event["item_id"] not in regretted:
                    orders[event["order_id"]].add(event["item_id"])
        return list(orders.values())

    def _filter(self):
        text, self.filters[text] = random_filter(self.rng)
        return text

    def _random_shelf(self, base):
        rng = self.rng
        optional = {
            "filter": self._filter(),
            "max_per": rng.choice([{"author": 2}, {"genres": 3}, {"author": 1, "genres": 4}]),
            "pins": dict(zip(rng.sample(self._names, 3), rng.sample(range(1, 14), 3), strict=True)),
            "boosts": [{"filter": self._filter(), "factor": rng.choice([0.2, 5])}],
            "repeats": base in ("recent", "again") or rng.random() < 0.5,
            "new_item_share": 0.3,
        }
        return {"base": base} | {name: v for name, v in optional.items() if rng.random() < 0.6}

    def _stock(self, store, names):
        rng, day = self.rng, timedelta(days=1)
        for name in names:
            optional = {
                "title": (0.95, " ".join(rng.sample(WORDS, 3))),
                "genres": (0.9, rng.sample(GENRES, rng.randint(1, 2))),
                "author": (0.9, f"a{rng.randrange(6 + len(self._names) // 8)}"),
                "price": (0.85, rng.randrange(1, 50)),
                "group_id": (0.25, f"g{rng.randrange(1 + len(self._names) // 12)}"),
                "available": (0.1, False),
                "published_at": (0.9, NOW - rng.choice([-3, 2, 9, 70, 200, 900, 2000]) * day),
                "expires_at": (0.15, NOW + rng.choice([-2, 40]) * day),
            }
            odds = {field: 1 if name == "i0" else odds for field, (odds, _) in optional.items()}
            self.items[name] = {f: v for f, (_, v) in optional.items() if rng.random() < odds[f]}
        store.put_items([Item(item_id=name, **self.items[name]) for name in names])

    def _trade(self, store, names, count):
        rng, events = self.rng, []
        appeal = [1 / (rank + 5) for rank in range(len(names))]
        while len(events) < count:
            user, (kind,) = rng.choice(self.users), rng.choices(list(TYPES), TYPES.values())
            self._clock += timedelta(seconds=rng.randrange(1, 2000))
            own = [event["item_id"] for event in self.events[user]]
            revisiting = own and (kind == "return" or rng.random() < 0.2)
            chosen = [rng.choice(own)] if revisiting else rng.choices(names, appeal, k=2)
            for name in dict.fromkeys(chosen):
                event = {"user_id": user, "item_id": name, "type": kind, "timestamp": self._clock}
                if kind == "rating":
                    event["value"] = rng.randint(1, 5)
                if kind in ("purchase", "return"):
                    event |= {"quantity": rng.randint(1, 2), "order_id": self._clock.isoformat()}
                events.append(event)
                self.events[user].append(event)
                self.items.setdefault(name, {})
        store.add_events([[Event(**event) for event in events]])
