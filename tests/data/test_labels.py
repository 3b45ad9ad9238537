import pandas as pd

from dowhy_balancing.data.labels import group_labels


def test_an_accent_is_the_same_however_it_is_encoded():
    codes, labels = group_labels(pd.Series(["Bogot\u00e1", "bogota\u0301", "Bogota", "Lima"]))
    assert list(codes) == [1, 1, 0, 2]
    assert len(labels) == 3
