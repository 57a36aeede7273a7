"""Picture naming in aphasia, from plain counts to a hierarchical processing tree.

The data are simulated, after the chapter on processing trees in Nicenboim, Schad and Vasishth,
Introduction to Bayesian Data Analysis for Cognitive Science.
"""

from distreg import bf, brm, datasets, loo_compare, mpt, prior

aphasia = datasets.load("aphasia")

print("The share of each answer, with no theory of where they come from")
shares = brm("answer ~ 1", aphasia, "categorical", prior("dirichlet(2)", class_="theta"), seed=1)
print(shares.posterior_summary().round(2))

# A speaker attempts a name (a), selects the right word (t) and retrieves its sounds (f).
# Wrong sounds may still make a real word (c).
naming = mpt(
    {
        "NR": "1 - a",
        "Neologism": "a*(1-t)*(1-f)*(1-c) + a*t*(1-f)*(1-c)",
        "Formal": "a*(1-t)*(1-f)*c + a*t*(1-f)*c",
        "Mixed": "a*(1-t)*f",
        "Correct": "a*t*f",
    }
)
print(f"\nThe tree\n{naming}")

print("\nOne set of parameters for everyone fits the means (T1), but not how people differ (T2)")
pooled = brm("answer ~ 1", aphasia, naming, [prior("beta(2, 2)", class_=name) for name in "atfc"], seed=1)
print(pooled.tree_fit(person="subj", seed=1).round(3).to_string())

print("\nPeople differ in their attempts, and complex words are harder to retrieve")
hierarchical = brm(
    bf("answer ~ 1", "a ~ 1 + (1 | subj)", "f ~ complexity"),
    aphasia,
    naming,
    [prior("beta(2, 2)", class_=name) for name in "tc"],
    seed=1,
)
print(hierarchical.summary())
print(hierarchical.tree_parameters(newdata={"complexity": [-1, 1]}).round(2))
print(hierarchical.tree_fit(seed=1).round(3).to_string())
print(hierarchical.tree_counts(seed=1).round(1))
print(loo_compare(pooled=pooled, hierarchical=hierarchical))
