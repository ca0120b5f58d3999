from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Real footage and other programs' files, which belong to others and lie beside the checkout if at all."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "SOURCES.md").exists():
        pytest.skip("needs the samples in ../shared")
    return folder
