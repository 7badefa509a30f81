"""Shopify's exports, whose vague names are clear once the file is known to be one."""

from handsell.tables.table import Rows, Table
from handsell.tables.vocabulary import EVENT_FIELDS, ITEM_FIELDS, Names

ORDER_FIELDS = EVENT_FIELDS | {"order_id": Names("name")}
PRODUCT_FIELDS = ITEM_FIELDS | {
    "item_id": Names("variant_sku"),
    "description": Names("body_html"),
    "available": Names("status"),
    "group_id": Names("handle"),
    "price": Names("variant_price"),
}

_SHARED_BY_VARIANTS = {
    *("Title", "Body (HTML)", "Vendor", "Product Category", "Type", "Tags", "Published", "Status"),
    *("Option1 Name", "Option2 Name", "Option3 Name", "Image Src"),
}


def is_orders(table: Table) -> bool:
    return {"Name", "Lineitem name"} <= set(table.names)


def is_products(table: Table) -> bool:
    return {"Handle", "Title", "Variant SKU", "Variant Price"} <= set(table.names)


class Variants:
    """Only a product's first row describes it. Later ones add a variant, or just an image."""

    def __init__(self, table: Table):
        self._table = table
        self._products: dict[str, dict[str, str]] = {}
        table.notes["shopify"] = "As in any Shopify export, variants share their product's details."

    def completed(self, rows: Rows) -> Rows:
        names, variants = self._table.names, {}
        for index, line in enumerate(rows.lines.tolist()):
            row = list(zip(names, rows.row(index), strict=True))
            cells = {name: cell for name, cell in row if cell}
            if cells.keys() & {"Title", "Variant SKU", "Variant Price"}:
                shared = {name: cells[name] for name in cells.keys() & _SHARED_BY_VARIANTS}
                product = self._products.setdefault(cells.get("Handle", f"line {line}"), shared)
                variants[line] = [cell or product.get(name, "") for name, cell in row]
        return Rows.of(variants, len(names), rows.done, rows.bad)
