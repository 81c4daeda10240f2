import pytest

from tutelage.io.outcomes import learn_labels

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def labels(table):
    def learn(cells, **options):
        read = table("x,y\n" + "".join(f"1,{cell}\n" for cell in cells * 2), **options)
        return read, *learn_labels([read], "y", None)

    return learn


@pytest.mark.parametrize("classes", [[0, 1], ["no", "yes"]], ids=str)
@pytest.mark.parametrize("codes", [["UNK", "NASK"], ["Not recorded"]], ids=str)
def test_a_code_for_no_answer_is_no_class_at_fit_or_later(labels, classes, codes):
    with pytest.warns(UserWarning, match="is read as missing"):
        table, y, learned = labels([*classes, *codes])
    assert y.tolist() == learned.read([table], "y").tolist() == classes * 2
    assert labels([*classes, *codes], missing=[""])[1].nunique() == 2 + len(codes)


@pytest.mark.parametrize(
    "cells", [[0, 1, "XX"], [0, 1, 99], [1, 2, -9], ["alive", "dead", "unknown"]], ids=str
)
def test_a_class_that_may_be_such_a_code_is_noted(labels, cells):
    with pytest.warns(UserWarning, match=f"'{cells[-1]}' is read as a class.*--missing"):
        assert labels(cells)[1].nunique() == 3


@pytest.mark.parametrize(
    "cells", [[-1, 0, 1], [-1, 1], [7, 8, 9], [0, 1, "2+"], ["yes", "no", "maybe"]], ids=str
)
def test_other_classes_need_no_note(labels, cells):
    assert labels(cells)[1].nunique() == len(cells)
