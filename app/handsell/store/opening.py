"""From a URL to a database whose schema is up to date."""

from pathlib import Path

from handsell.errors import BadInput, Conflict
from handsell.store.database import Database
from handsell.store.sqlite import SQLite

SCHEMA = "0001"  # the newest migration: knowing it spares most starts the loading of Alembic


def database_at(url: str) -> Database:
    if url.startswith("sqlite:///"):
        return SQLite(Path(url.removeprefix("sqlite:///")).absolute())
    if not url.startswith(("postgresql://", "postgres://")):
        raise BadInput("a database URL starts with postgresql:// or sqlite:///")
    try:
        from handsell.store.postgres import Postgres
    except ImportError:
        raise BadInput("PostgreSQL needs an extra: install handsell[postgres]") from None
    return Postgres(url)


def migrate(database: Database) -> bool:
    """Bring the schema up to date, and tell whether there was none."""
    if _schema_of(database) == SCHEMA:
        return False
    with database.lock("migration", wait=True):
        found = _schema_of(database)
        if found > SCHEMA:
            raise Conflict("a newer Handsell has upgraded this database; upgrade this one too")
        if found < SCHEMA:
            _upgrade(database)
    return not found


def _schema_of(database: Database) -> str:
    if not database.has_table("handsell_schema"):
        return ""
    return database.rows("SELECT version_num FROM handsell_schema")[0][0]


def _upgrade(database: Database) -> None:
    from alembic import command, config
    from sqlalchemy import NullPool, create_engine, exc

    engine = create_engine(
        f"{database.driver}://", creator=lambda: database.connect().raw, poolclass=NullPool
    )
    settings = config.Config()
    settings.set_main_option("script_location", "handsell.store:migrations")
    try:
        with engine.begin() as connection:
            if isinstance(database, SQLite):
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            connection.exec_driver_sql("BEGIN")  # our connections leave that to us
            settings.attributes["connection"] = connection
            command.upgrade(settings, SCHEMA)
    except exc.DBAPIError as error:
        raise Conflict(f"cannot set up the database: {error.orig}") from None
