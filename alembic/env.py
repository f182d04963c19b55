"""Runs migrations on the connection that rackwright_common.db.schema hands over."""

from alembic import context

from rackwright_common.db.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
with context.begin_transaction():
    context.run_migrations()
