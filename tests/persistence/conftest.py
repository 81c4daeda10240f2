import json
from pathlib import Path

import pandas as pd
import pytest

from tutelage import load

FILES = Path(__file__).parent / "files"


@pytest.fixture(params=[False, True], ids=["as released", "saved again"])
def release(request, tmp_path):
    """Opens a released file: its model, some rows with their labels, and the recorded answers."""

    def opened(name, version):
        model = load(FILES / f"{name}-v{version}.tutelage")
        if request.param:
            model.save(tmp_path / "again.tutelage")
            model = load(tmp_path / "again.tutelage")
        recorded = json.loads((FILES / f"{name}-v{version}.json").read_text())
        X = pd.DataFrame(recorded["rows"]["data"], columns=recorded["rows"]["columns"])
        return model, X, X.pop("outcome"), recorded

    return opened
