"""Factorial analysis of variance with all interactions, by type II sums of squares."""

import math
import warnings
from functools import cache
from itertools import combinations

import pandas as pd
from scipy.special import fdtrc

from mitbench.stats.results import Array, Factorial, Term

_MOST_CELLS = 2000


def run_factorial(levels: pd.DataFrame, values: Array, hosts: list[str] | None = None) -> Factorial:
    """`levels` has a column for each factor, and a row for each of `values`. Hosts are blocks."""
    from statsmodels.formula.api import ols

    names = [str(name) for name in levels]
    if math.prod(levels.nunique()) > _MOST_CELLS:
        return Factorial(names, [], f"the factors have over {_MOST_CELLS} combinations of levels")
    # Numbered columns keep users' text out of the formula.
    data = pd.DataFrame({f"f{i}": pd.factorize(levels[name])[0] for i, name in enumerate(names)})
    data["y"] = values - values[0]
    data["host"] = pd.factorize(pd.Series(hosts))[0] if hosts else 0
    start = "C(host)" if hosts else "1"
    terms = [
        term for size in range(len(names)) for term in combinations(range(len(names)), size + 1)
    ]

    # anova_lm miscounts degrees of freedom when cells are empty; nested fits do not.
    @cache
    def fit(model: tuple[tuple[int, ...], ...]) -> tuple[float, int]:
        formula = " + ".join([start, *(":".join(f"C(f{i})" for i in term) for term in model)])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            result = ols(f"y ~ {formula}", data).fit()
        return float(result.ssr), round(result.df_resid)

    error_ss, error_df = fit(tuple(terms))
    reason = None
    if error_df == 0:
        reason = "each combination of levels has a single value"
    elif error_ss <= 1e-20 * fit(())[0] or not data["y"].any():
        reason = "the values never vary within a combination of levels"
    rows = []
    for term in terms:
        others = tuple(other for other in terms if not set(term) <= set(other))
        without, with_term = fit(others), fit((*others, term))
        name = " × ".join(names[i] for i in term)
        ss, df = max(0.0, without[0] - with_term[0]), without[1] - with_term[1]
        if reason or df == 0:
            rows.append(Term(name, ss if df else 0.0, df))
        else:
            f = ss / df / (error_ss / error_df)
            rows.append(Term(name, ss, df, f, float(fdtrc(df, error_df, f)), ss / (ss + error_ss)))
    if not reason and any(row.df == 0 for row in rows):
        reason = "a term with no degrees of freedom needs combinations that were not measured"
    return Factorial(names, [*rows, Term("residual", error_ss, error_df)], reason)
