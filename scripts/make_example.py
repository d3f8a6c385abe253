"""Write the made-up tables of the README's walk-through into docs/example.

A loan is repaid if income − 2.5 × debt, give or take some luck, is over 12,000. In loans.csv the
branch gives the answer away in nearly every row, and home ownership hints at it. In new_loans.csv
neither does. later_loans.csv has no labels, and in it the branch stops telling in April.
"""

from pathlib import Path

import numpy as np
import pandas as pd


def loans(rows: int, confounded: bool, rng: np.random.Generator) -> pd.DataFrame:
    income, debt = rng.integers(100, 950, rows) * 100, rng.integers(0, 300, rows) * 100
    margin = income - 2.5 * debt - 12_000
    repaid = margin + rng.normal(0, 3000, rows) > 0
    coin = rng.random(rows) < 0.5
    cue = repaid ^ (rng.random(rows) < 0.005) if confounded else coin
    solvent = margin > 0 if confounded else coin
    branches = np.array([["Harbour", "Station"], ["Hillside", "Old Town"]])
    return pd.DataFrame(
        {
            "loan_id": rng.choice(900_000, rows, replace=False) + 100_000,
            "age": pd.Series(rng.integers(20, 70, rows), dtype="Int64").mask(
                rng.random(rows) < 0.05
            ),
            "income": income,
            "debt": debt,
            "owns_home": solvent ^ (rng.random(rows) < 0.25),
            "branch": branches[cue.astype(int), rng.integers(2, size=rows)],
            "currency": "EUR",
            "outcome": np.where(repaid, "repaid", "defaulted"),
        }
    )


if __name__ == "__main__":
    folder, rng = Path(__file__).parents[1] / "docs/example", np.random.default_rng(4)
    loans(600, True, rng).to_csv(folder / "loans.csv", index=False)
    loans(20, False, rng).to_csv(folder / "new_loans.csv", index=False)
    later = pd.concat([loans(360, True, rng), loans(240, False, rng)]).drop(columns="outcome")
    later["applied"] = pd.date_range("2025-01-01", "2025-05-31", periods=600).date
    later.to_csv(folder / "later_loans.csv", index=False)
