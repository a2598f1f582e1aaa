"""`make reproduce`: every study, logged to MLflow, with expected against measured."""

import sys

from pipelines import kernels, published, strategies, textbook
from pipelines.report import markdown, report

if __name__ == "__main__":
    print("Running the studies, which takes about a minute.", flush=True)
    checks = [*textbook.checks(), *kernels.checks(), *published.checks()]
    print(f"\nEvery strategy on digits:\n{markdown(strategies.side_by_side())}\n")
    sys.exit(report(checks))
