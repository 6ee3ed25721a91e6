"""Fill in a review sheet from a simulated bank's truth, where real people would read each case.

python examples/answer_review.py sheet.csv data/raw/bank/_truth.csv
"""

import sys

import pandas as pd

sheet_path, truth_path = sys.argv[1:]
sheet, truth = pd.read_csv(sheet_path, dtype=str), pd.read_csv(truth_path, dtype=str)
laundering = set(zip(truth["Customer"], truth["Month"], strict=True))
sheet["label"] = [int(case in laundering) for case in zip(sheet["customer"], sheet["period"], strict=True)]
sheet.to_csv(sheet_path, index=False)
print(f"{sheet['label'].sum()} of {len(sheet)} cases are illicit.")
