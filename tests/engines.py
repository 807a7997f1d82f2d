"""The three SQL engines behind one interface."""

import datetime as dt
import os
import sqlite3

import duckdb
import psycopg
import pyarrow as pa
import pytest

DIALECTS = ("duckdb", "sqlite", "postgresql")
POSTGRES_TYPES = {
    "double": "float8",
    "float": "real",
    "int64": "bigint",
    "int32": "integer",
    "bool": "boolean",
    "string": "text",
    "large_string": "text",
    "date32": "date",
    "timestamp": "timestamp",
    "time64": "time",
    "duration": "interval",
}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def run(dialect, query, **tables):
    """The names and rows that `query` gives in a fresh session that holds the given frames."""
    tables = {name: pa.table(table) for name, table in tables.items()}
    connection = {"duckdb": _duckdb, "sqlite": _sqlite, "postgresql": _postgresql}[dialect](tables)
    try:
        cursor = connection.execute(query)
        return [column[0] for column in cursor.description], cursor.fetchall()
    finally:
        connection.close()


def _rows(table):
    return zip(*(column.to_pylist() for column in table.columns), strict=True)


def _duckdb(tables):
    connection = duckdb.connect(config={"threads": 1})
    for name, table in tables.items():
        connection.from_arrow(table).create(name)
    return connection


def _sqlite(tables):
    connection = sqlite3.connect(":memory:")
    for name, table in tables.items():
        connection.execute(f"CREATE TABLE {name} ({', '.join(map(quoted, table.column_names))})")
        rows = [[str(v) if isinstance(v, dt.date | dt.time) else v for v in row] for row in _rows(table)]
        connection.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * table.num_columns)})", rows)
    return connection


def _postgresql(tables):
    if "TREECORE_POSTGRES" not in os.environ:
        pytest.skip("no PostgreSQL server: set TREECORE_POSTGRES, or run the tests under .ci/with-postgres")
    connection = psycopg.connect(os.environ["TREECORE_POSTGRES"], options="-c jit=off")
    for name, table in tables.items():
        columns = (f"{quoted(f.name)} {POSTGRES_TYPES[str(f.type).partition('[')[0]]}" for f in table.schema)
        connection.execute(f"CREATE TEMPORARY TABLE {name} ({', '.join(columns)})")
        with connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
            for row in _rows(table):
                copy.write_row(row)
    return connection
