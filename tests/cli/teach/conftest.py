import shutil
from pathlib import Path

import pytest


@pytest.fixture
def study(tmp_path):
    """These commands need no fitted model, so their folder holds only the example specs."""
    return shutil.copytree(Path(__file__).parents[3] / "examples", tmp_path / "examples")


@pytest.fixture
def spec(run):
    def write(text, **files):
        for name, content in files.items():
            Path(f"{name}.csv").write_text(content, encoding="utf-8")
        Path("spec.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return "teach spec.toml"

    return write
