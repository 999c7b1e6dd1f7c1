"""Ask and tell."""

import itertools
import math

import hone
import pytest


def settings(search):
    return [tuple(trial.values()) for trial in search]


def test_it_finds_the_least_cost_and_then_runs_out():
    search = hone.Search({"TILE": [8, 16, 32], "ORDER": ["ij", "ji"]}, require=["TILE > 8"])
    assert search.best is None
    seen = []
    while (trial := search.ask()) is not None:
        seen.append((trial["TILE"], trial["ORDER"]))
        search.tell(trial, None if trial["ORDER"] == "ij" else 64 / trial["TILE"])
    assert sorted(seen) == list(itertools.product([16, 32], ["ij", "ji"]))
    assert search.best == {"TILE": 32, "ORDER": "ji"} and search.best.cost == 2


def test_values_come_back_as_they_went_in():
    values = [None, "None", 1, "1", True, -3, 2**70, 0.25, math.nan, math.inf, (1, 2), [1], print]
    values += ["", " a ", "a,b", 'q"\\', "it's", "1..4", "-O2", "a\nb", "a b", "\0", "\udc80", "é"]
    values += ["N", "// c", "(", b"x"]
    search = hone.Search({"any name": values, "N": range(5, 6)})
    proposed = [trial["any name"] for trial in search]
    assert proposed[0] is None
    assert sorted(map(id, proposed)) == sorted(map(id, values))


@pytest.mark.parametrize(
    ("require", "expected"),
    [
        ("A * 2 > 5 && B == x", [(4, "x")]),
        (["A < 2", 'B != "y z"', "B != None"], [(-1, "x")]),
        (["A == 2", lambda trial: trial["B"] is None], [(2, None)]),
    ],
)
def test_requirements_see_numbers_and_words(require, expected):
    assert settings(hone.Search({"A": [2, 4, -1], "B": ["y z", "x", None]}, require)) == expected


def test_a_seed_repeats_the_search():
    def first(seed):
        search = hone.Search({"A": range(100), "B": range(100)}, search="random", seed=seed)
        return settings(itertools.islice(search, 5))

    assert first(1) == first(1) != first(2)


@pytest.mark.parametrize(
    ("knobs", "require", "message"),
    [
        ({}, None, "needs an option knob"),
        ({"A": []}, None, "a value is missing"),
        ({"A": "abc"}, None, "a list of values"),
        ({"A": [1, 2]}, "A > 2", "no setting"),
        ({"A": [1, 2]}, "B > 2", "unknown name 'B'"),
        ({"A": [0.5, 2]}, "A > 0", "A has fractions"),
    ],
)
def test_bad_spaces_are_refused(knobs, require, message):
    with pytest.raises(hone.Error, match=message):
        hone.Search(knobs, require)


def test_bad_reports_are_refused():
    search = hone.Search({"A": [1, 2]})
    with pytest.raises(hone.UsageError, match="positive"):
        search.tell(search.ask(), -1)
    with pytest.raises(hone.UsageError, match="this search"):
        search.tell(hone.Search({"A": [3]}).ask(), 1)
