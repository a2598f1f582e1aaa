import numpy as np
import pandas as pd
import pytest

from svmlab.data.sources import File
from svmlab.errors import InputError

RANDOM = np.random.default_rng(0)
SIZE, KIND = RANDOM.normal(10, 2, 60).round(2), np.tile(["a", "b"], 30)


def read(columns, header=True, **options):
    pd.DataFrame(columns).to_csv("rows.csv", index=False, header=header)
    return File(path="rows.csv", **options).load(0)


@pytest.mark.parametrize(
    ("name", "values", "why"),
    [
        ("n", np.arange(1, 61), "an identifier"),
        ("n", RANDOM.permutation(60), "an identifier"),
        ("customer_id", np.arange(60) // 3 * 17, "an identifier"),
        ("Sample number", RANDOM.choice(10**6, 60, replace=False), "an identifier"),
        ("name", [f"person {n}" for n in range(60)], "an identifier"),
        ("when", [f"2026-03-{n % 5 + 1:02}" for n in range(60)], "a date"),
        ("when", [f"{n % 5 + 1}.3.2026" for n in range(60)], "a date"),
        ("when", [f"March {n % 5 + 1}, 2026" for n in range(60)], "a date"),
        ("notes", [None] * 60, "empty"),
    ],
)
def test_what_is_no_feature_is_left_out_and_said(name, values, why):
    data = read({name: values, "size": SIZE, "label": KIND})
    assert (data.schema.names, data.left_out) == (("size",), {name: why})


def test_distinct_whole_measurements_stay_and_features_overrules():
    columns = {
        "income": RANDOM.choice(10**6, 60, replace=False),
        "id": np.arange(60),
        "label": KIND,
    }
    assert read(columns).schema.names == ("income",)
    assert read(columns, features=["ID", 0]).schema.names == ("id", "income")


def test_a_doubtful_label_lists_the_likely_columns():
    with pytest.raises(InputError, match=r"data\.label \(likely: 0\)"):
        read({"kind": np.arange(60) % 3, "size": SIZE}, header=False)
    with pytest.raises(InputError, match="likely: survived, sex, port"):
        read({"survived": np.arange(60) % 2, "size": SIZE, "sex": KIND, "port": KIND[::-1]})
    assert (
        read({"Species": KIND, "size": SIZE, "year": np.arange(60) % 3}).schema.label == "Species"
    )


@pytest.mark.parametrize("label", ["kind", "KIND", 1, "-2"])
def test_the_label_goes_by_name_or_position(label):
    assert read({"size": SIZE, "kind": KIND, "other": SIZE}, label=label).schema.label == "kind"


def test_a_measurement_or_a_typo_as_label_is_refused():
    with pytest.raises(InputError, match="continuous"):
        read({"kind": KIND, "size": SIZE}, label="size")
    with pytest.raises(InputError, match="did you mean kind"):
        read({"kind": KIND, "size": SIZE}, label="knid")


def test_labels_that_differ_in_case_or_padding_are_one_class_and_said():
    data = read({"size": SIZE[:6], "label": ["Yes", "yes ", "Yes", "No", None, " No"]})
    assert (data.classes.tolist(), data.labels.tolist()) == (["No", "Yes"], [1, 1, 1, 0, 0])
    assert data.notes == (
        "read 'Yes', 'yes' as one class",
        "data.categorical=[label] would keep each of its spellings apart",
        "left out 1 rows that have no label",
    )


def test_numeric_labels_keep_their_spelling_and_sort_as_numbers():
    assert read({"size": SIZE, "c": ["10", "+1", "007"] * 20}).classes.tolist() == [
        "+1",
        "007",
        "10",
    ]


def test_decorated_numbers_are_numbers_and_grades_are_categories():
    columns = {
        "price": ["$1,234.50", "$7.25"] * 30,
        "doors": ["2", "4", "5 or more"] * 20,
        "zip": [10, 20] * 30,
    }
    data = read({**columns, "label": KIND}, categorical=["zip"])
    assert data.X[:2, 0].tolist() == [1234.5, 7.25]
    assert data.schema.categories == {"doors": ("2", "4", "5 or more"), "zip": ("10", "20")}


def test_numbers_with_units_are_reported_not_dropped():
    with pytest.raises(InputError, match=r"data row 1 has '[\d.]+ kg'"):
        read({"mass": [f"{size} kg" for size in SIZE], "size": SIZE, "label": KIND})


def test_spellings_of_one_word_are_one_category():
    data = read({"drink": ["caf\u00e9", "cafe\u0301", "Caf\u00e9."] * 20, "label": KIND})
    assert data.schema.categories == {"drink": ("caf\u00e9",)}


def test_a_test_file_is_aligned_by_name_and_its_new_categories_are_unknown():
    pd.DataFrame({"label": ["b"], "COLOUR": ["mauve"], "size": [3.5]}).to_csv(
        "test.csv", index=False
    )
    data = read({"size": SIZE, "colour": ["red", "blue"] * 30, "label": KIND}, test_path="test.csv")
    assert (data.own_test, data.X[-1].tolist(), data.labels[-1]) == (1, [3.5, -1], 1)
