import pytest

from pasc_omop.reports import formats, layout


@pytest.mark.parametrize(
    ("lower", "upper"), [(None, None), (0.0, 0.0), (0.004, 0.011), (-0.37, 0.64), (-1, 1), (-9, -4)]
)
def test_a_scale_holds_zero_and_every_interval_under_a_few_distinct_ticks(lower, upper):
    scale = layout.scale([{"lower": lower, "upper": upper}])
    assert all(0 <= scale.place(value or 0) <= 100 for value in (0, lower, upper, *scale.ticks))
    labels = [formats.per_thousand(tick) for tick in scale.ticks]
    assert "0" in labels
    assert 2 <= len(set(labels)) == len(labels) <= 6


def test_the_commonest_items_are_gathered_by_the_class_that_they_mark():
    counts = {"a": (11, 88), "b": (44, 11), "c": (66, None), "rare": (11, None), "no": (None, None)}
    rows = [
        {"item": item, "class_id": class_id, "people_with": n, "share": n and n / 100}
        for item, by_class in counts.items()
        for class_id, n in enumerate(by_class, start=1)
    ]
    assert list(layout.by(layout.commonest(rows, 3), "item")) == ["c", "b", "a"]
    assert "no" not in layout.by(layout.commonest(rows, 50), "item")


def test_controls_without_a_ratio_are_left_out_of_the_significant_share():
    columns = ("ratio_lower", "ratio_upper", "calibrated_p")
    controls = [(0.6, 0.99, 0.3), (0.99, 1.5, 0.4), (None, None, None)]
    assert layout.significant(dict(zip(columns, row, strict=True)) for row in controls) == [0.5, 0]
    assert layout.significant([]) == [None, None]


def test_only_long_names_give_way_to_a_key():
    assert layout.site_columns(["North", "South"]) == (["North", "South"], "")
    headers, key = layout.site_columns(["North", "Children's Hospital"])
    assert headers == ["H1", "H2"]
    assert key.split() == ["H1:", "North.", "H2:", "Children's", "Hospital."]


def test_a_number_has_a_true_minus_and_no_negative_zero():
    assert formats.number(-1234.56, 1) == "\N{MINUS SIGN}1,234.6"
    assert (formats.number(-0.001, 2), formats.per_thousand(-0.0001)) == ("0.00", "0")
