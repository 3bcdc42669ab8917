import pytest

from codec.encoding import chunks, exact


@pytest.fixture(autouse=True)
def version_1(monkeypatch):
    """turt.js reads only version 1, so exact pictures get no finish, and metadata comes first."""
    monkeypatch.setattr(exact, "SURELY_FLAT", -1)
    monkeypatch.setattr(chunks, "METADATA_SLACK", 1 << 30)
