"""A small shop whose aisles each have their own words. No item says both laptop and notebook."""

import random

from handsell.catalog.catalog import Catalog
from handsell.catalog.content import Content, fit_content

AISLES = {
    "laptop": "battery screen keyboard processor memory trackpad",
    "coffee": "espresso roast beans arabica brew grinder",
    "code": "compiler syntax bytecode debugger classes runtime",
    "garden": "soil seeds compost spade roses hedge",
    "tea": "绿茶 茶叶 茶壶 乌龙 红茶 茶杯",
}
OWN_WORDS = {
    "laptop": ["laptop", "notebook"],
    "coffee": ["java", "coffee"],
    "code": ["java", "rust"],
}


def kind(aisle, number):
    return OWN_WORDS.get(aisle, [aisle] * 2)[number % 2]


def items():
    rng = random.Random(0)
    return [
        {
            "item_id": f"{aisle}-{number}",
            "title": f"{kind(aisle, number)} {rng.choice(text.split())} X{number}",
            "description": "With " + " and ".join(rng.sample(text.split(), 4)),
            "authors": [f"{aisle.title()}son Writer{number % 3}"],
            "supplier": "Acme" if aisle == "garden" else "Bolt",
            "image_url": f"https://pictures.example/{number % 2}/cover.jpg",
            "price": number,
        }
        for aisle, text in AISLES.items()
        for number in range(12)
    ]


def trained(items):
    catalog = Catalog.of(items)
    return catalog.replaced(content=Content(fit_content(catalog, 0), catalog))


def found(catalog, text, count=10, visible=None):
    keys, _ = catalog.content.search(text, catalog.servable(0), count, visible)
    return [catalog.ids[key] for key in keys]


def aisles(item_ids):
    return {item_id.split("-")[0] for item_id in item_ids}
