import random

import pytest

from distreg import limits
from distreg.errors import DistregError, FamilyError, FileError, LimitError
from distreg.families.mpt import mpt, read_mpt
from tests.families.mpt.trees import threshold

LINES = [
    "old yes D1",
    "old yes (1-D1)*g",
    "old no (1-D1)*(1-g)",
    "new yes (1-d1)*g",
    "new no (1-d1)*(1-g)",
    "new no d1",
]
EQN = "\n".join(LINES) + "\n"
EASY = "D1 + (1 - D1) * g\n(1-D1)*(1-g)\n\n(1 - d1) * g\nd1 + (1-d1)*(1-g)\n"
POINT = {"D1": 0.7, "d1": 0.4, "g": 0.2}


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        path = tmp_path / "model.txt"
        path.write_bytes(text.encode(encoding))
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        EQN,
        "6\n" + EQN,
        "# a comment\n" + EQN,
        "Threshold\n" + EQN,
        "Two high thresholds\n" + EQN,
        "old and new items (2HTM)\n" + EQN,
        "A title for it\nand a second line\n\n6\n" + EQN,
        "tree category equation\n" + EQN,
        "\n".join(LINES[i] for i in (0, 3, 2, 5, 1, 4)),
        EQN.replace("\n", "\r\n"),
        EQN.replace("\n", "\r") + "\x1a",
        "\ufeff" + EQN,
        EQN.replace("*", " * ").replace("-", " - "),
        EQN.replace(" ", "\t"),
        EQN.replace(" ", ";"),
        EQN.replace(" ", "\N{NO-BREAK SPACE}"),
        EQN.replace("\n", "  # why\n\n  "),
    ],
)
def test_eqn_files_as_people_save_them(saved, text):
    family = read_mpt(saved(text))
    assert len(family.branches()) == 6
    assert family.categories == ("old_yes", "old_no", "new_yes", "new_no")
    assert family.forest.probabilities(POINT) == pytest.approx(threshold(0.7, 0.4, 0.2))


@pytest.mark.parametrize(
    "text",
    [
        EASY,
        "\ufeff# title\r\n\r\n" + EASY.replace("\n", "\r\n"),
        EASY.replace("\n\n", "\n \t\n\n# lures\n") + "\n\n",
        EASY.replace("g\n(1-D1)", "g # hit\n# miss\n(1-D1)"),
    ],
)
def test_easy_files(saved, text):
    family = read_mpt(saved(text))
    assert (family.categories, family.category_trees) == (("1", "2", "3", "4"), ("1", "1", "2", "2"))
    assert family.forest.probabilities(POINT) == pytest.approx(threshold(0.7, 0.4, 0.2))


def test_a_count_is_not_a_branch_where_all_labels_are_numbers(saved):
    family = read_mpt(saved("2\n1 1 a\n1 2 (1-a)\n"), categories={1: "right", 2: "wrong"})
    assert family.categories == ("right", "wrong")


def test_restrictions_go_to_either_call(saved):
    path = saved(EQN)
    first, second = read_mpt(path, ["D1 = d1"], "probit"), mpt(read_mpt(path), ["D1 = d1"], "probit")
    assert first.options() == second.options()
    assert first.aliases == {"d1": "D1"}


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        ("\n".join(LINES[:-1]), FamilyError, "tree 'new' must sum to 1"),
        (EQN.replace("old yes D1", "olde yes D1"), FamilyError, "tree 'old' must sum to 1"),
        (EQN + "new no\n", FamilyError, "Line 7"),
        (EQN + 'new no __import__("os")\n', FamilyError, "only parameters"),
        ('__import__("os")', FamilyError, "only parameters"),
        ("# nothing\n", FamilyError, "no branches"),
        ("a\0", FileError, "UTF-8"),
        ("a" * (limits.MAX_TREE_TEXT + 1), LimitError, "limit"),
    ],
    ids=range(8),
)
def test_bad_files(saved, text, kind, message):
    with pytest.raises(kind, match=message):
        read_mpt(saved(text))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings_are_refused(saved, encoding):
    with pytest.raises(FileError, match="Save it again as UTF-8"):
        read_mpt(saved("# Größe\n" + EQN, encoding))


def test_a_missing_file(tmp_path):
    with pytest.raises(FileError, match="Cannot read"):
        read_mpt(tmp_path / "absent.eqn")


def test_damaged_files_give_a_tree_or_an_error(saved):
    rng = random.Random(3)
    refused = 0
    for _ in range(300):
        text = list(rng.choice([EQN, EASY]))
        for _ in range(rng.randint(1, 3)):
            text[rng.randrange(len(text))] = rng.choice(["", *" \n;#*()1a-,\t"])
        try:
            forest = read_mpt(saved("".join(text))).forest
        except DistregError:
            refused += 1
        else:
            shares = forest.probabilities(dict.fromkeys(forest.parameters, 0.3))
            assert sum(shares) == pytest.approx(len(forest.trees))
    assert 0 < refused < 300


def test_the_source_monitoring_file(data_file):
    family = read_mpt(data_file("2htsm.eqn"), ["D1 = D2 = D3", "d1 = d2", "a = g"])
    assert family.categories == ("EE", "EU", "EN", "UU", "UE", "UN", "NN", "NE", "NU")
    assert [parameter.name for parameter in family.parameters] == ["D1", "d1", "a", "b"]
    found = family.forest.probabilities({"D1": 0.6, "d1": 0.3, "a": 0.55, "b": 0.4})
    assert found[0] == pytest.approx(0.6 * 0.3 + 0.6 * 0.7 * 0.55 + 0.4 * 0.4 * 0.55)
