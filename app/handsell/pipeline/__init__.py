"""From a visitor's context to a list. No I/O."""
