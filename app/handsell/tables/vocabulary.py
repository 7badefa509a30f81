"""What other people's files call our fields and event types. Case and punctuation do not count."""

from collections.abc import Mapping
from typing import NamedTuple


class Names(NamedTuple):
    """What a field's column is called, beside the field's own name, which beats them all."""

    usual: str = ""
    vague: str = ""  # taken only when no column has a usual name


Vocabulary = Mapping[str, Names]

_ITEM_ID = Names(
    "product_id book_id movie_id film_id article_id song_id track_id video_id game_id app_id "
    "anime_id recipe_id content_id business_id listing_id course_id variant_id stock_code "
    "item_code product_code item_no item_number product_no product_number article_no "
    "article_number sku sku_id item_sku product_sku variant_sku lineitem_sku isbn isbn10 isbn13 "
    "asin ean gtin upc iid",
    "item product book movie article song track",
)


EVENT_FIELDS = {
    "user_id": Names(
        "customer_id client_id member_id reader_id buyer_id shopper_id reviewer_id account_id "
        "customer_no customer_number member_number user_no cust_id uid customer_user_id",
        "user customer client member reader buyer visitor visitor_id username email customer_email "
        "billing_email email_billing",
    ),
    "session_id": Names("visit_id guest_id anonymous_id user_session", "session"),
    "item_id": _ITEM_ID,
    "type": Names(
        "event_type event_name interaction_type action_type behavior_type", "event action"
    ),
    "timestamp": Names(
        "datetime event_time event_date event_timestamp invoice_date order_date order_time "
        "purchase_date purchase_time transaction_date transaction_time unix_review_time "
        "ordered_at purchased_at occurred_at rated_at viewed_at",
        "date created_at created ts unix_time epoch",
    ),
    # The clock beside a date, or else the whole timestamp.
    "time": Names("time_of_day event_time order_time purchase_time transaction_time"),
    "rating": Names("book_rating movie_rating user_rating star_rating stars", "overall"),
    "value": Names("event_value", "play_count plays"),
    "quantity": Names(
        "qty order_quantity quantity_ordered lineitem_quantity quantity_purchased quantity_refund",
        "units",
    ),
    "order_id": Names(
        "invoice_no invoice_id invoice_number order_no order_number transaction_id basket_id "
        "receipt_id receipt_no bill_no",
        "invoice order transaction basket",
    ),
    "event_id": Names(),
    "recommendation_id": Names(),
}

ITEM_FIELDS = {
    "item_id": Names(f"id {_ITEM_ID.usual}", _ITEM_ID.vague),
    "title": Names("product_name item_name product_title book_title movie_title", "name"),
    "description": Names("product_description item_description"),
    "published_at": Names(),
    "expires_at": Names(),
    "available": Names("is_available"),
    "group_id": Names("item_group_id"),
}

# How the headers of our own exports begin: items, events and recommendations.
EXPORT_HEADERS = [
    list(ITEM_FIELDS),
    [
        *("user_id", "session_id", "item_id", "type", "timestamp", "value", "quantity"),
        *("order_id", "event_id", "recommendation_id", "position"),
    ],
    ["user_id", "rank", "item_id", "score", "reason"],
]

TYPE_NAMES = {
    "purchase": "buy bought order ordered purchased sale transaction",
    "view": "viewed pageview view_item item_view product_view product_viewed detail pv",
    "click": "clicked select_item",
    "add_to_cart": "cart added_to_cart add_to_basket",
    "bookmark": "wishlist add_to_wishlist favorite favourite fav",
    "rating": "rate rated",
    "return": "returned refund refunded",
}
