import os
import platform
import sys
from argparse import ArgumentParser
from importlib.metadata import version
from pathlib import Path

import llvmlite.binding
import numpy as np
import pandas as pd

from pipelines.bench import library, processes, scaling, serving
from pipelines.bench.cases import PUT_ASIDE, TUNED_ON, cases
from pipelines.report import log_study, markdown
from svmlab.plots.comparisons import speed_ups


def main() -> None:
    parser = ArgumentParser("make bench", description="Time svmlab beside its peers.")
    parser.add_argument("--data", type=Path, help="a folder of NAME.npz (default: generated data)")
    parser.add_argument("--quick", action="store_true", help="about two minutes")
    parser.add_argument("--only", default="", help="only the rows whose work or data has this text")
    parser.add_argument(
        "--patience", type=int, default=10, help="seconds before a losing peer is stopped"
    )
    options = parser.parse_args()
    if options.data and not options.data.is_dir():
        parser.error(f"{options.data} is not a folder")

    facts = {"peak_gflops": processes.matrix_product_peak()}
    rows: list[library.Row] = []
    for case in cases(options.data, options.quick):
        if options.only in f"{case.group} {case.name}":
            print(f"{case.group}: {case.name}", file=sys.stderr)
            rows += library.compare(case, 3 if options.quick else options.patience)
    tables: dict[str, pd.DataFrame] = {}
    if options.only in "processes":
        rows += [*processes.tracked_runs(1 if options.quick else 3), processes.csv_reading()]
        rows += processes.cold_start()
    if options.only in "stored models" and not options.quick:
        rows += serving.stored_models()
    if options.only in "scaling" and not options.quick:
        tables |= {"scaling": scaling.estimators(10_000), "stages": scaling.stages(100_000)}

    figures = {}
    if rows:
        tables["ratios"] = table = pd.DataFrame(rows)
        if "gflops" in table:
            table["share_of_peak"] = table.pop("gflops") / facts["peak_gflops"]
        works = {"all real sets": [TUNED_ON, PUT_ASIDE]}
        works |= {work: [work] for work in table["work"][table.duplicated(["work", "measure"])]}
        means = [
            {"work": title, "measure": measure, "rows": len(own), "least": own["ratio"].min()}
            | {"geometric_mean": np.exp(np.log(own["ratio"]).mean(skipna=False))}
            for title, members in works.items()
            for measure, own in table[table["work"].isin(members)].groupby("measure")
        ]
        tables |= {"means": pd.DataFrame(means)} if means else {}
        is_shown = table["measure"].isin(["fit", "whole"]) & (table["target"] >= 1)
        shown = table[is_shown].dropna(subset="ratio")
        names = (shown["work"] + ": " + shown["data"]).tolist()
        if names:
            ratios, targets = shown["ratio"].to_numpy(), shown["target"].to_numpy()
            figures["speed"] = speed_ups(names, ratios, targets, "Training and whole commands")
        table["met"] = np.where(table["ratio"] >= table["target"], "yes", "NO")

    machine = {
        "cores": os.cpu_count(),
        "processor": _processor(),
        "python": platform.python_version(),
    }
    machine |= {name: version(name) for name in ("numpy", "scipy", "numba", "scikit-learn")}
    for table in tables.values():
        print(markdown(table), end="\n\n")
    print(
        ", ".join(
            [*(f"{k} {v:.3g}" for k, v in facts.items()), *(f"{k} {v}" for k, v in machine.items())]
        )
    )
    print(log_study("benchmark", tables, figures, facts, machine))


def _processor() -> str:
    return f"{llvmlite.binding.get_host_cpu_name()} ({platform.machine()})"


if __name__ == "__main__":
    main()
