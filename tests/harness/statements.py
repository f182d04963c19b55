"""Compiling SQL again for each test's engine would take a third of the tests' time."""

import sqlalchemy as sa
from sqlalchemy.util import LRUCache


class _SharedCache(LRUCache):
    """SQLAlchemy's keys start with the engine's own dialect."""

    def get(self, key, default=None):
        return super().get((key[0].name, *key[1:]), default)

    def __setitem__(self, key, value):
        super().__setitem__((key[0].name, *key[1:]), value)


def share_compiled_statements():
    cache, create = _SharedCache(3000), sa.create_engine
    sa.create_engine = lambda *url, **more: create(*url, execution_options={"compiled_cache": cache}, **more)
