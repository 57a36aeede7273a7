from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from distreg import ArgumentError, DataError, bf, brm, mpt
from distreg.fit.trees import adequacy
from tests.families.mpt.trees import THRESHOLD, threshold
from tests.fit.made import made_up

pytestmark = pytest.mark.filterwarnings("error")

FAMILY = mpt(THRESHOLD, "Do = Dn")
CATEGORIES = ["Hit", "Miss", "FA", "CR"]
COUNTS = "cbind(Hit, Miss, FA, CR)"
rng = np.random.default_rng(2)
TRIALS = pd.DataFrame(
    {
        "subj": rng.integers(7, size=300),
        "word": rng.integers(5, size=300),
        "answer": rng.choice(CATEGORIES, 300),
    },
    index=rng.permutation(300) // 2,
).assign(
    kind=lambda data: np.where(data["answer"].isin(["Hit", "Miss"]), "Target", "Lure"),
    site=lambda data: np.where(data["subj"] < 3, "$north$", "south"),
)
LONG = TRIALS.groupby(list(TRIALS)).size().reset_index(name="n")
TABLE = LONG.pivot_table("n", ["subj", "site", "word"], "answer", "sum", fill_value=0).reset_index()
SIDE = "1 + (1 | subj) + (1 | word)"
LAYOUTS = {
    "trials": (f"answer | tree(kind) ~ {SIDE}", TRIALS),
    "weights": (f"answer | tree(kind) + weights(n) ~ {SIDE}", LONG),
    "table": (f"{COUNTS} ~ {SIDE}", TABLE),
}


def slow_statistics(trials, v, answers):
    """T1 and T2 from their definitions, one trial at a time."""
    people = sorted(set(trials["subj"]))
    counts, expected, within = np.zeros((len(people), 4)), np.zeros((len(people), 4)), np.zeros((4, 4))
    for row, answer in zip(trials.itertuples(), answers, strict=True):
        detect, guess = (
            stats.logistic.cdf(
                v[f"b_{p}_Intercept"]
                + v[f"r_subj__{p}[{row.subj},Intercept]"]
                + v[f"r_word__{p}[{row.word},Intercept]"]
            )
            for p in ("Do", "g")
        )
        p = threshold(detect, detect, guess) * (np.array(["Target"] * 2 + ["Lure"] * 2) == row.kind)
        counts[people.index(row.subj), CATEGORIES.index(answer)] += 1
        expected[people.index(row.subj)] += p
        within += (np.diag(p) - np.outer(p, p)) / len(people)
    seen = np.flatnonzero(expected.sum(axis=0))
    t1 = sum((counts[:, k].mean() - expected[:, k].mean()) ** 2 / expected[:, k].mean() for k in seen)
    if len(people) == 1:
        return t1, np.nan
    s, m = np.cov(counts.T), np.cov(expected.T) + (len(people) - 1) / len(people) * within
    return t1, sum((s[j, k] - m[j, k]) ** 2 / np.sqrt(m[j, j] * m[k, k]) for j in seen for k in seen)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("by", [None, "site", "word", "subj"])
def test_the_observed_statistics_are_those_of_their_definitions(layout, by, monkeypatch):
    monkeypatch.setattr(adequacy, "_CHUNK", 1)
    fit, draws = made_up(*LAYOUTS[layout], FAMILY, draws=2)
    table = fit.tree_fit(by, seed=1)
    for label, trials in TRIALS.groupby(by) if by else [("all", TRIALS)]:
        exact = np.mean([slow_statistics(trials, v, trials["answer"]) for v in draws], axis=0)
        np.testing.assert_allclose(table.loc[label, ["T1_observed", "T2_observed"]], exact)
        assert table.loc[label, "people"] == trials["subj"].nunique()
    assert table["T2_p"].isna().all() == (by == "subj")


def test_a_group_that_met_one_tree_is_judged_on_that_tree():
    fit, (v,) = made_up(*LAYOUTS["trials"], FAMILY, draws=1)
    lures = TRIALS[TRIALS["kind"] == "Lure"]
    found = fit.tree_fit("kind").loc["Lure", ["T1_observed", "T2_observed"]]
    np.testing.assert_allclose(found, slow_statistics(lures, v, lures["answer"]))
    assert list(fit.tree_counts("kind").loc["Lure"].index) == [("Lure", "FA"), ("Lure", "CR")]


def test_the_p_value_is_the_exact_tail_of_the_replicates():
    data = {"Hit": [13], "Miss": [7], "FA": [4], "CR": [6]}
    fit = replace(made_up(f"{COUNTS} ~ 1", data, FAMILY)[0], values=np.full((1, 20_000, 2), [0.3, 0.45]))
    p = np.array(threshold(0.3, 0.3, 0.45))
    hits, alarms = np.indices((21, 11))
    t1 = (hits - 20 * p[0]) ** 2 / (20 * p[0] * p[1]) + (alarms - 10 * p[2]) ** 2 / (10 * p[2] * p[3])
    mass = stats.binom.pmf(hits, 20, p[0]) * stats.binom.pmf(alarms, 10, p[2])
    found = fit.tree_fit(seed=1).loc["all"]
    assert found["T1_observed"] == pytest.approx(t1[13, 4])
    assert found["T1_predicted"] == pytest.approx(2, abs=0.05)
    assert found["T1_p"] == pytest.approx(mass[t1 > t1[13, 4]].sum(), abs=0.012)
    counts = fit.tree_counts(seed=1)
    assert counts["observed"].tolist() == [13, 7, 4, 6]
    np.testing.assert_allclose(counts["mean"], p * [20, 20, 10, 10], atol=0.06)
    np.testing.assert_allclose(counts["sd"], np.sqrt(p * (1 - p) * [20, 20, 10, 10]), rtol=0.03)


def test_a_tree_with_no_free_parameter_can_be_tested():
    fit = brm(bf(f"{COUNTS} ~ 1", Do=0.5, g=0.5), {"Hit": [50], "Miss": [50], "FA": [25], "CR": [75]}, FAMILY)
    assert fit.tree_fit().loc["all", "T1_observed"] == pytest.approx(25**2 / 75 + 25**2 / 25)
    assert (fit.tree_parameters()["mean"] == 0.5).all()


def test_t2_finds_differences_between_people_that_the_model_lacks():
    rng = np.random.default_rng(3)
    detect = stats.logistic.cdf(rng.normal(0, 1.2, 25))
    hits, _, alarms, _ = rng.binomial(40, threshold(detect, detect, 0.5))
    data = pd.DataFrame({"subj": range(25), "Hit": hits, "Miss": 40 - hits, "FA": alarms, "CR": 40 - alarms})
    pooled, varying = (
        brm(bf(f"{COUNTS} ~ 1", *more), data, FAMILY, seed=1).tree_fit(seed=1).loc["all"]
        for more in ([], ["Do ~ 1 + (1 | subj)"])
    )
    assert pooled["people"] == varying["people"] == 25
    assert pooled["T2_p"] < 0.001
    assert min(pooled["T1_p"], varying["T1_p"], varying["T2_p"]) > 0.1


def test_mistakes():
    data = LONG.rename(columns={"subj": "who"}).assign(half=0.5, gap=lambda d: d["word"].where(d.index != 3))
    fit, _ = made_up("answer | tree(kind) ~ (1 | who) + (1 | word)", data, FAMILY)
    with pytest.raises(ArgumentError, match="groups by who, word"):
        fit.tree_fit()
    assert fit.tree_fit(person="who")["people"].item() == 7
    with pytest.raises(ArgumentError, match="Did you mean 'site'"):
        fit.tree_counts("sit")
    with pytest.raises(DataError, match="'gap' is missing in rows 3"):
        fit.tree_counts("gap")
    with pytest.raises(DataError, match="are fractions"):
        made_up("answer | tree(kind) + weights(half) ~ 1", data, FAMILY)[0].tree_fit()


def test_the_plot_shows_each_groups_observed_counts():
    figure = made_up(*LAYOUTS["trials"], FAMILY, draws=20)[0].plot_tree_counts("site", seed=1)
    assert [axes.get_title() for axes in figure.axes] == [r"site \$north\$", "site south"]
    south = TRIALS.loc[TRIALS["site"] == "south", "answer"].value_counts()
    assert figure.axes[1].lines[1].get_xdata().tolist() == south[CATEGORIES].tolist()
