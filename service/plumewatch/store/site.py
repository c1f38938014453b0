"""Checks that a database and a key are those of the site in a data folder. None changes them."""

from pathlib import Path

from sqlalchemy import URL, Connection, Engine, inspect, literal, select, table
from sqlalchemy.exc import DBAPIError

from plumewatch.errors import InputError
from plumewatch.store.damage import is_damage
from plumewatch.store.database import cause_of, make_engine, parse_url, read_only, unopenable
from plumewatch.store.folder import POSTGRESQL_MARK, SUBFOLDERS
from plumewatch.store.reading import PRUNED_MARK
from plumewatch.store.secret_columns import KEYS, check_key
from plumewatch.store.tables import MarkRow

_RECORDS = ("cameras", "channels", "alerts", "look_alikes", "audit")
# Retention has deleted something, so the site may rightly have nothing left.
_HAS_PRUNED = select(MarkRow.id).where(MarkRow.id == PRUNED_MARK)
_SQLITE_HEADER_BYTES = 100


def check_site(folder: Path, url: str | URL, key_file: Path | None) -> None:
    """Raise if the database has been lost, or if a key is given and does not fit it."""
    if str(url).startswith("sqlite") and (name := parse_url(url).database):
        file = Path(name).absolute()
        if not file.is_file() or file.stat().st_size < _SQLITE_HEADER_BYTES:
            # SQLite would take it for a new database, and delete its log.
            left = [p for p in (file, Path(f"{file}-wal")) if p.exists() and p.stat().st_size]
            if signs := [*_signs_of_use(folder), *left]:
                raise _lost(f"{file} is {'empty' if file.exists() else 'missing'}", signs)
            return
        # Or closing it would move its log into it, however damaged it is.
        url = read_only(file)
    engine = make_engine(url, key_file)
    try:
        check_database(folder, engine)
    except DBAPIError as error:
        if engine.dialect.name != "sqlite":
            raise unopenable(engine, error) from None
        if not is_damage(error):
            raise InputError(f"the database {file} cannot be opened: {cause_of(error)}") from None
        raise _lost(f"{file} is damaged ({cause_of(error)})", []) from None
    finally:
        engine.dispose()


def check_database(folder: Path, engine: Engine) -> None:
    """Raise as `check_site` does, on an engine; or `DBAPIError` if it does not answer."""
    # Before the database is read, since another hub may be filling both.
    signs, mark = _signs_of_use(folder), folder / POSTGRESQL_MARK
    marks = [mark] if engine.dialect.name != "sqlite" and mark.exists() else []
    with engine.connect() as connection:
        tables = set(inspect(connection).get_table_names())
        if (signs and not _has_records(connection, tables)) or (marks and "cameras" not in tables):
            if engine.dialect.name == "sqlite":
                raise _lost("has no camera and no record", signs)
            restore = "Restore its dump, or bring a SQLite site along by `plumewatch copy-database`"
            raise _lost(f"{engine.url.database} is empty", signs + marks, restore)
        if KEYS[engine.dialect].file:
            check_key(connection)


def _signs_of_use(folder: Path) -> list[Path]:
    """The subfolders that hold what only a site with cameras writes."""
    # A volume that is mounted there brings folders of its own, such as `lost+found`.
    used = (folder / name for name in SUBFOLDERS)
    return [path for path in used if any(map(Path.is_file, path.glob("[!.]*")))]


def _has_records(connection: Connection, tables: set[str]) -> bool:
    firsts = (select(literal(1)).select_from(table(n)).limit(1) for n in _RECORDS if n in tables)
    return any(map(connection.scalar, firsts)) or bool(
        "marks" in tables and connection.scalar(_HAS_PRUNED)
    )


def _lost(
    what: str,
    signs: list[Path],
    restore: str = "Serve a copy from `plumewatch backup`, as --data-dir",
) -> InputError:
    proof = f", though a site has left {', '.join(map(str, signs))}" if signs else ""
    return InputError(
        f"the database {what}{proof}. Nothing was changed. {restore}. To start anew on purpose, "
        f"with no cameras, move {'those' if signs else 'it and its folder'} away, "
        "or give a new --data-dir"
    )
