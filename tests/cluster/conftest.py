from collections.abc import Generator, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

pytest.register_assert_rewrite("cluster", "machine")

from cluster import Cluster  # noqa: E402


@pytest.fixture
def cluster(tmp_path: Path) -> Iterator[Cluster]:
    with ExitStack() as cleanup:
        yield Cluster(tmp_path, cleanup)


class ServerPanicError(Exception):
    """Temporal's development server crashed. A test that fails in this way, and in no other, is run again."""


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Function) -> Generator[None, None, None]:
    try:
        yield
    except Exception as error:
        used = item.funcargs.get("cluster")
        if isinstance(used, Cluster) and "\npanic: " in used.server.program.output:
            raise ServerPanicError from error
        raise
