"""Score the verdict of `rulesplit find` on public tables with a known answer, beside ppscore.

Usage: python scripts/benchmark_leaks.py FOLDER [--part design|aside] [--ppscore PYTHON]

FOLDER is the csv folder of https://github.com/vincentarelbundock/Rdatasets. A table's source is its
R package and name, and its doc folder has each table's description and credits. The answers are
model-labelled from those descriptions: a leak is a column that is defined from the target, that the
target is defined from, or that exists only for some outcomes. A clean table has none.

The tables in ASIDE were not opened until the design was fixed. PYTHON is an interpreter that has
ppscore, whose verdict is every column that scores .8 or more. Exits with status 1 if under 90% of
the leaks are named exact or partial, if over a tenth of the clean tables get such a finding, or if
some table's headline is not the same on four seeds of five.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path

import pandas as pd

from rulesplit import load_model
from rulesplit.cli import main as rulesplit

# Each table's target, and its leaks. A leak is a column, or a formula's columns joined by "+".
DESIGN = {
    "AER/CreditCard": ("card", "expenditure share"),  # only card holders spend
    "medicaldata/covid_testing": ("result", "ct_result"),  # the test's own reading
    "survival/flchain": ("death", "chapter"),  # the cause of death
    "causaldata/nhefs": ("death", "yrdth modth dadth"),  # the date of death
    "wooldridge/mroz": ("inlf", "hours wage lwage"),  # of those who work
    "wooldridge/wage1": ("wage", "lwage"),  # its logarithm
    "Ecdat/Caschool": ("testscr", "readscr+mathscr"),  # their mean
    "bayesrules/weather_perth": ("raintomorrow", "risk_mm"),  # tomorrow's rain
    "ISLR/Smarket": ("Direction", "Today"),  # its sign
    "DAAG/nassCDS": ("dead", "injSeverity"),  # 4 is "killed"
    "wooldridge/k401k": ("prate", "totpart+totelg"),  # their ratio
    "dplyr/storms": ("status", "category wind"),  # a hurricane is a wind of 64 knots or more
    "fivethirtyeight/bechdel": ("binary", "test clean_test code"),  # the verdict in detail
    "openintro/smoking": ("smoke", "amt_weekends amt_weekdays type"),  # asked only of smokers
    "openintro/acs12": ("employment", "time_to_work"),  # asked only of the employed
    "Stat2Data/GrinnellHouses": ("SalePrice", "ListPrice+SPLPPct"),  # their product
    "bayesrules/hotel_bookings": ("is_canceled", "reservation_status"),  # "Canceled", "No-Show"
    "openintro/ncbirths": ("lowbirthweight", "weight"),  # a cut of it
    "wooldridge/loanapp": ("approve", "reject action"),  # the same decision
    "wooldridge/charity": ("respond", "gift"),  # the response's amount
    "wooldridge/fringe": ("hrearn", "annearn+annhrs"),  # their ratio
    "Stat2Data/MathPlacement": ("CourseSuccess", "Grade"),  # B or better
    "wooldridge/alcohol": ("employ", "status"),  # 3 is "employed"
    "wooldridge/attend": ("atndrte", "attend missed"),  # the same count
    "openintro/loans_full_schema": ("paid_total", "paid_principal+paid_interest"),  # their sum
    "MASS/birthwt": ("low", "bwt"),  # under 2.5 kg
    "wooldridge/k401ksubs": ("e401k", "p401k"),  # only the eligible take part
    "wooldridge/jtrain2": ("unem78", "re78 lre78"),  # no earnings
    "DAAG/ais": ("bmi", "wt+ht"),  # its formula
    "wooldridge/recid": ("cens", "durat+follow"),  # equal where censored
    "ISLR/OJ": ("SalePriceCH", "PriceCH+DiscCH"),  # their difference
    "dslabs/olive": ("region", "area"),  # a part of it
    "AER/HMDA": ("deny", ""),
    "AER/CPS1985": ("wage", ""),
    "carData/Arrests": ("released", ""),
    "carData/Chile": ("vote", ""),
    "ISLR/College": ("Private", ""),
    "ISLR/Caravan": ("Purchase", ""),
    "modeldata/credit_data": ("Status", ""),
    "modeldata/mlc_churn": ("churn", ""),
    "modeldata/cells": ("class", ""),
    "ggplot2/diamonds": ("price", ""),
    "dslabs/brca": ("y", ""),
    "mosaicData/SaratogaHouses": ("price", ""),
    "modeldata/lending_club": ("Class", ""),
    "palmerpenguins/penguins": ("species", ""),
    "modeldata/hpc_data": ("class", ""),
    "MLDataR/stroke_classification": ("stroke", ""),
    "AER/SwissLabor": ("participation", ""),
    "AER/HealthInsurance": ("insurance", ""),
    "carData/BEPS": ("vote", ""),
    "ISLR/Carseats": ("Sales", ""),
    "modeldata/attrition": ("Attrition", ""),
    "modeldata/concrete": ("compressive_strength", ""),
    "MASS/biopsy": ("class", ""),
    "DAAG/spam7": ("yesno", ""),
    "ISLR/Hitters": ("Salary", ""),
    "MASS/Pima.te": ("type", ""),
    "carData/Wells": ("switch", ""),
    "Ecdat/Computers": ("price", ""),
    "modeldata/ad_data": ("Class", ""),
    "MASS/fgl": ("type", ""),
    "AER/CollegeDistance": ("education", ""),
    "Stat2Data/Hawks": ("Species", ""),
}
ASIDE = {
    "bayesrules/climbers_sub": ("died", "death_cause death_height_metres"),  # only of the dead
    "COUNT/rwm1984": ("edlevel", "educ edlevel1 edlevel2 edlevel3 edlevel4"),  # a cut; its dummies
    "ggplot2/midwest": ("popdensity", "poptotal+area"),  # their ratio, times a constant
    "stevedata/ESS9GB": ("immigsent", "imbgeco+imueclt+imwbcnt"),  # their sum
    "wooldridge/bwght": ("bwght", "lbwght bwghtlbs"),  # its logarithm; the same in pounds
    "geepack/muscatine": ("obese", "numobese"),  # the same as 0 or 1
    "causaldata/close_elections_lmb": ("democrat", "demvoteshare"),  # over half of the vote
    "openintro/mlbbat10": ("bat_avg", "hit+at_bat"),  # their ratio, rounded
    "sampleSelection/Smoke": ("smoker", "cigs cigs_intervals"),  # above zero; only of smokers
    "Ecdat/Kakadu": ("answer", "lower upper"),  # lower is 0 for "nn", upper is 999 for "yy"
    "AER/GSS7402": ("kids", "agefirstbirth"),  # exists only for mothers
    "Stat2Data/Caterpillars": ("Mass", "LogMass"),  # its logarithm
    "mlmRev/Chem97": ("gcsescore", "gcsecnt"),  # the same, centred
    "NeuroDataSets/epilepsy_drug_qol_df": ("with.status", "with.status2"),  # its causes merged
    "AER/Fatalities": ("miles", "milestot+pop"),  # total miles per head
    "fivethirtyeight/forecast_results_2018": ("democrat_won", "republican_won"),  # its opposite
    "DAAG/frogs": ("pres.abs", ""),
    "modeldata/taxi": ("tip", ""),
    "carData/CES11": ("abortion", ""),
    "CardioDataSets/heartdisease_tbl_df": ("HeartDisease", ""),
    "OncoDataSets/LungNodulesDetected_df": ("malignant", ""),
    "vcdExtra/Titanicp": ("survived", ""),
    "AER/SmokeBan": ("smoker", ""),
    "Ecdat/Heating": ("depvar", ""),
    "heplots/NeuroCog": ("Dx", ""),
    "openintro/hsb2": ("prog", ""),
    "ISLR/Auto": ("mpg", ""),
    "reshape2/tips": ("tip", ""),
    "insuranceData/AutoBi": ("LOSS", ""),
    "agridat/gauch.soy": ("yield", ""),
    "nlme/RatPupWeight": ("weight", ""),
    "modeldata/biomass": ("HHV", ""),
}
PPSCORE = """
import json, sys, warnings, pandas, ppscore
warnings.simplefilter("ignore")
table, target = pandas.read_csv(sys.argv[1]), sys.argv[2]
table = table.astype({name: object for name in table.select_dtypes(exclude="number")})
if table[target].nunique() <= 30:  # it would take class codes for a quantity
    table[target] = table[target].astype("category")
scores = ppscore.predictors(table, target)
print(json.dumps(list(scores.x[scores.ppscore >= 0.8])))
"""


def without_row_names(folder: Path, name: str, work: Path) -> Path:
    path = work / f"{name.replace('/', '_')}.csv"
    table = pd.read_csv(folder / f"{name}.csv", dtype=str)
    table.drop(columns="rownames").to_csv(path, index=False)
    return path


def ours(path: Path, target: str, seed: int) -> tuple[set[str], set[str], str]:
    """The exact and partial suspects, the strong ones, and the headline."""
    out = path.with_suffix("")
    options = "--target", target, "--seed", str(seed), "--out", str(out), "--overwrite"
    sys.argv = ["rulesplit", "find", str(path), *options]
    with redirect_stdout(printed := StringIO()), redirect_stderr(StringIO()):
        rulesplit()
    suspects = load_model(out).suspects_
    strong = {each.column for each in suspects if each.kind == "strong"}
    return {each.column for each in suspects} - strong, strong, printed.getvalue().splitlines()[0]


def theirs(python: str, path: Path, target: str) -> set[str]:
    command = [python, "-c", PPSCORE, str(path), target]
    return set(json.loads(subprocess.run(command, capture_output=True, check=True).stdout))


def tally(named: set[str], leaks: list[str]) -> Counter[str]:
    found = sum(set(leak.split("+")) <= named for leak in leaks)
    return Counter(leaks=len(leaks), found=found, clean=not leaks, alarms=bool(named and not leaks))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", choices=["design", "aside"], default="aside")
    parser.add_argument("--ppscore", metavar="PYTHON")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    options = parser.parse_args()
    tables = DESIGN if options.part == "design" else ASIDE
    own, other = {seed: Counter[str]() for seed in options.seeds}, Counter[str]()
    steady, steady_leaks = 0, 0

    print("| Table | Target | Leaks | Exact or partial | Strong | Same headline | ppscore |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as work:
        for name, (target, leaks) in tables.items():
            path = without_row_names(options.folder, name, Path(work))
            runs = [ours(path, target, seed) for seed in options.seeds]
            for seed, (named, _, _) in zip(options.seeds, runs, strict=True):
                own[seed] += tally(named, leaks.split())
            same = max(Counter(headline for _, _, headline in runs).values())
            steady += same >= 0.8 * len(runs)
            verdicts = Counter((frozenset(named), headline) for named, _, headline in runs)
            steady_leaks += max(verdicts.values()) >= 0.8 * len(runs)
            rival = theirs(options.ppscore, path, target) if options.ppscore else set()
            other += tally(rival, leaks.split())
            sets = leaks.split(), *runs[0][:2], rival
            *cells, last = (", ".join(sorted(each)) or "-" for each in sets)
            row = name, target, *cells, f"{same} of {len(runs)}", last
            print(f"| {' | '.join(row)} |", flush=True)
    for tool, counts in [
        *((f"seed {seed}", each) for seed, each in own.items()),
        ("ppscore", other),
    ]:
        print(
            f"{tool}: {counts['found']} of {counts['leaks']} leaks named; "
            f"a finding in {counts['alarms']} of {counts['clean']} clean tables"
        )
    print(f"The same headline on four seeds of five: {steady} of {len(tables)} tables")
    print(f"The same leaks too: {steady_leaks} of {len(tables)} tables")
    total = sum(own.values(), Counter[str]())
    met = total["found"] >= 0.9 * total["leaks"] and total["alarms"] <= 0.1 * total["clean"]
    sys.exit(0 if met and steady == len(tables) else "a target was missed")


if __name__ == "__main__":
    main()
