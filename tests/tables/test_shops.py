"""The exports of shop systems need no flags."""

SHOPIFY_PRODUCTS = """\
Handle,Title,Body (HTML),Tags,Variant SKU,Variant Price,Image Src,Status
mug,Mug,<p>Big</p>,"gift, tea",'007,10.00,blue.jpg,active
mug,,,,008,11.00,red.jpg,
mug,,,,,,side.jpg,
pot,Pot,,,009,20.00,,draft
"""
SHOPIFY_ORDERS = """\
Name,Email,Lineitem quantity,Lineitem name,Lineitem sku,Id
#1002,ann@shop.example,2,Mug - Blue,'007,5512345678901
#1001,,1,Mug - Red,008,5512345678900
#1001,,1,Pot,009,
"""
WOOCOMMERCE_ORDERS = """\
Order Number,Customer Note,Email (Billing),SKU,Item #,Item Name,Quantity (- Refund)
101,,ann@shop.example,007,1,Mug,2
"""
ANNS_MUGS = {"user_id": "ann@shop.example", "item_id": "007", "type": "purchase", "quantity": 2}


def test_shopifys_variants_share_their_products_details(items):
    blue, red, pot = items(SHOPIFY_PRODUCTS)
    assert blue == {
        "item_id": "007",
        "group_id": "mug",
        "title": "Mug",
        "description": "<p>Big</p>",
        "tags": ["gift", "tea"],
        "price": 10,
        "image_src": "blue.jpg",
        "available": True,
    }
    assert red == blue | {"item_id": "008", "price": 11, "image_src": "red.jpg"}
    assert (pot["tags"], pot["available"]) == (None, False)


def test_shopifys_orders_are_baskets_for_guests_too(events):
    first, *guests = events(SHOPIFY_ORDERS)
    assert first == ANNS_MUGS | {"order_id": "#1002"}
    assert [event["order_id"] for event in guests] == ["#1001", "#1001"]


def test_woocommerces_orders_keep_their_customers_and_quantities(events):
    assert events(WOOCOMMERCE_ORDERS) == [ANNS_MUGS | {"order_id": "101"}]
