"""The form in which events are imported and exported in bulk."""

import pyarrow as pa

# On import, a column may be left out. A row has an item, and a user, a session or an order.
EVENT_ROWS = pa.schema(
    [
        ("user_id", pa.string()),
        ("session_id", pa.string()),
        ("item_id", pa.string()),
        ("type", pa.string()),  # null: interaction
        ("timestamp", pa.timestamp("us", "UTC")),  # from 1970 on
        ("value", pa.float32()),
        ("quantity", pa.float32()),  # positive, in a return too; null: 1
        ("order_id", pa.string()),
        ("event_id", pa.string()),
        ("recommendation_id", pa.string()),
        ("position", pa.int64()),  # from 0: the place of a row that has an order but no time
    ]
)
