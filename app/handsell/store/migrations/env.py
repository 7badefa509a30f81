"""Alembic's entry point. `opening.migrate` runs it inside a transaction."""

from alembic import context

context.configure(context.config.attributes["connection"], version_table="handsell_schema")
context.run_migrations()
