"""The example of Laugel's slides: why does a random forest call a district expensive, or not?

Usage: python scripts/explain_forest.py [BostonHousing.csv]. The file needs the price `medv` and
numeric columns. With no file, this explains scikit-learn's breast cancer data.
"""

import sys
from pathlib import Path

import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

from rulesplit import GrowingSpheres, local_fidelity
from rulesplit.tables.reading import open_table
from rulesplit.tables.schema import Column


def breast_cancer() -> tuple[pd.DataFrame, pd.Series]:
    data = load_breast_cancer(as_frame=True)
    return data.data, data.target.map(dict(enumerate(map(str, data.target_names))))


def boston(path: str) -> tuple[pd.DataFrame, pd.Series]:
    file = open_table(Path(path), ["medv"])
    names = [name for name in file.cells if not name.startswith("Unnamed")]  # a saved index
    table = file.learn(dict.fromkeys([*names, "medv"], "number"))[1]
    table = table.apply(lambda cells: Column(cells.name).encode(cells))
    if table["medv"].isna().any():
        raise ValueError("medv has a missing value")
    labels = (table["medv"] > 26).map({True: "expensive", False: "not expensive"})
    return table.drop(columns="medv"), labels


def main() -> None:
    try:
        x, y = boston(sys.argv[1]) if sys.argv[1:] else breast_cancer()
        train, test, train_labels, test_labels = train_test_split(x, y, random_state=0)
        forest = RandomForestClassifier(200, random_state=0).fit(train, train_labels)
    except (OSError, ValueError) as error:
        sys.exit(f"error: {sys.argv[1]}: {error}")
    print(f"The forest's test accuracy is {forest.score(test, test_labels):.2f}.\n")

    rows = test.groupby(forest.predict(test)).head(1)  # one of each class
    print(GrowingSpheres(forest.predict, train).explain(rows))
    fidelity = local_fidelity(forest.predict, train, rows).table
    print("\nLocal Fidelity of a linear surrogate:")
    print(fidelity.drop(columns="row").groupby("radius").mean().round(2).to_string())


if __name__ == "__main__":
    main()
