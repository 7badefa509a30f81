"""A small shop with a planted answer: each user keeps to one aisle, and buys its items in pairs.

Item `tea-7` is in the aisle `tea`. User `u9` shops in AISLES[9 % 6]. Items 2n and 2n + 1 of an
aisle are often in one order, and items 38 and 39 are two editions in one group.
"""

import csv
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

WORDS = {
    "tea": "oolong jasmine teapot kettle infuser matcha darjeeling chamomile",
    "garden": "trowel compost seedling trellis pruner greenhouse mulch watering",
    "camping": "tent lantern stove rucksack compass hammock canteen tarpaulin",
    "baking": "whisk flour sourdough ramekin pastry icing yeast spatula",
    "cycling": "saddle pedal derailleur helmet pannier tyre handlebar spoke",
    "painting": "easel canvas gouache palette brush varnish pigment charcoal",
}
AISLES = list(WORDS)
ITEMS_PER_AISLE = 40
USERS = 360
LAST_DAY = datetime(2025, 6, 30, tzinfo=UTC)


def aisle_of(item_or_user_id):
    aisle, dash, _ = item_or_user_id.partition("-")
    return aisle if dash else AISLES[int(item_or_user_id[1:]) % len(AISLES)]


def items():
    rng = random.Random(0)
    return [
        {
            "item_id": f"{aisle}-{number}",
            "title": f"{' '.join(rng.sample(words.split(), 2)).title()} {number}",
            "description": f"For {aisle}: {' '.join(rng.sample(words.split(), 4))}",
            "tags": [aisle, rng.choice(["gift", "basic", "deluxe"])],
            "brand": f"{aisle.title()} House {number % 4}",
            "price": number + 1.5,
            "cost": number / 2,
            "group_id": f"{aisle}-set" if number >= 38 else None,
            "published_at": (LAST_DAY - timedelta(days=rng.randrange(100, 900))).isoformat(),
        }
        for aisle, words in WORDS.items()
        for number in range(ITEMS_PER_AISLE)
    ]


def events():
    rng = random.Random(1)
    appeal = [1 / (number + 8) for number in range(ITEMS_PER_AISLE)]
    rows = []
    for user_id in (f"u{number}" for number in range(USERS)):
        for order in range(rng.randint(3, 6)):
            aisle = aisle_of(user_id) if rng.random() < 0.95 else rng.choice(AISLES)
            viewed, bought = rng.choices(range(ITEMS_PER_AISLE), appeal, k=2)
            moment = LAST_DAY - timedelta(seconds=rng.randrange(90 * 86400))
            order_id = f"{user_id}-{order}"
            visit = [("view", viewed, moment - timedelta(minutes=5), None)]
            visit.append(("purchase", bought, moment, order_id))
            if rng.random() < 0.7:
                visit.append(("purchase", bought ^ 1, moment, order_id))
            rows += [
                {
                    "user_id": user_id,
                    "item_id": f"{aisle}-{number}",
                    "type": kind,
                    "timestamp": at.isoformat(),
                    "order_id": basket,
                }
                for kind, number, at, basket in visit
            ]
    return sorted(rows, key=lambda row: row["timestamp"])


def write_csv(path: Path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        for row in rows:
            writer.writerow({k: "|".join(v) if isinstance(v, list) else v for k, v in row.items()})
    return path
