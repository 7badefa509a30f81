"""What is known of the items now: their fields, their popularity and their meaning."""
