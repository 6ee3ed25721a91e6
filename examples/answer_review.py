"""Fill in a review sheet from a simulated bank's truth, where real people would read each case.

python examples/answer_review.py sheet.xlsx data/raw/bank/_truth.csv [--mistakes 2]
"""

import argparse

import openpyxl
import pandas as pd

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sheet")
parser.add_argument("truth")
parser.add_argument("--mistakes", type=int, default=0, help="Give the first so many cases the wrong label.")
options = parser.parse_args()

is_csv = options.sheet.lower().endswith(".csv")
sheet = (pd.read_csv if is_csv else pd.read_excel)(options.sheet, dtype=str)
truth = pd.read_csv(options.truth, dtype=str)
laundering = set(zip(truth["Customer"], truth["Month"], strict=True))
cases = zip(sheet["customer"], sheet["period"], strict=True)
labels = [int((case in laundering) != (at < options.mistakes)) for at, case in enumerate(cases)]
if is_csv:
    sheet.assign(label=labels).to_csv(options.sheet, index=False)
else:
    book = openpyxl.load_workbook(options.sheet)
    for row, label in enumerate(labels, 2):
        book.worksheets[0].cell(row, list(sheet).index("label") + 1, label)
    book.save(options.sheet)
print(f"{sum(labels)} of {len(sheet)} cases are illicit.")
