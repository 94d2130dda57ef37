import pytest

from support.publisher import Publisher


@pytest.fixture
def publisher(tmp_path):
    return Publisher(tmp_path)
