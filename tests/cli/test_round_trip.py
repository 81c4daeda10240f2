"""Any small table goes through fit, the model file and predict, in any format."""

import numpy as np
import pandas as pd
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tutelage import MetaGPClassifier

ROW = st.tuples(
    st.sampled_from(["007", "7", "NA", "São Paulo", 'St "Mary", east']),
    st.sampled_from([np.nan, 0.0, -2.5, 1e-7, 1e9 + 0.5]),
    st.sampled_from([None, "None", "a;b", "two\nlines", "=1+1"]),
    st.sampled_from(["ill", "well", "[gone]"]),
)
BOTH_CLASSES = [("7", 1.5, "a;b", "ill"), ("NA", 0.25, "None", "well")]
SAVE = {
    "a.csv": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=","),
    "a.tsv.gz": lambda frame, path: frame.to_csv(path, index=False, sep="\t", na_rep="?"),
    "a.xlsx": lambda frame, path: frame.to_excel(
        path, index=False, engine_kwargs={"options": {"strings_to_formulas": False}}
    ),
    "a.parquet": pd.DataFrame.to_parquet,
}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=8)
@given(st.lists(ROW, max_size=10), st.sampled_from(list(SAVE)), st.sampled_from(list(SAVE)))
def test_files_give_what_the_frame_does(run, rows, fitted_on, predicted):
    frame = pd.DataFrame([*BOTH_CLASSES, *rows], columns=["site", "x", "note", "outcome"])
    for name in {fitted_on, predicted}:
        SAVE[name](frame, name)
    run(f"fit {fitted_on} --task site --label outcome -o m.tutelage")
    run(f"predict m.tutelage {predicted} -o out.parquet")
    X, y = frame.drop(columns="outcome"), frame["outcome"]
    model = MetaGPClassifier(task="site", random_state=0).fit(X, y)
    out = pd.read_parquet("out.parquet")
    assert out["site"].tolist() == frame["site"].tolist()
    np.testing.assert_allclose(out[[f"p_{c}" for c in model.classes_]], model.predict_proba(X))
