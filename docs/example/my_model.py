"""A stand-in for a model of your own: a forest that was trained on loans.csv as it is."""

from pathlib import Path

import pandas as pd
from sklearn.ensemble import RandomForestClassifier


def numbers(rows: pd.DataFrame) -> pd.DataFrame:
    uphill = rows["branch"].isin(["Hillside", "Old Town"])
    return rows[["income", "debt", "owns_home"]].assign(uphill=uphill)


loans = pd.read_csv(Path(__file__).with_name("loans.csv"))
forest = RandomForestClassifier(random_state=0).fit(numbers(loans), loans["outcome"])


def predict(rows: pd.DataFrame) -> list[str]:
    return forest.predict(numbers(rows))
