from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

pytest.register_assert_rewrite("cluster", "machine")

from cluster import Cluster  # noqa: E402


@pytest.fixture
def cluster(tmp_path: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    with ExitStack() as cleanup:
        # Tests share compiled plugins, and nothing else.
        yield Cluster(tmp_path, tmp_path_factory.getbasetemp() / "cache", cleanup)
