"""Race this kpca against another version, on the cases of race.py.

Set OTHER to a folder that holds the other `kpca` package, as `pip install --target` makes it.
"""

import multiprocessing
import os
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial

import datasets
from timing import arguments, duration, geometric_mean, header, is_chosen, race, row

ROUNDS = 4


def prefer(folder):
    warnings.simplefilter("ignore")
    sys.path[:0] = folder


@cache
def rows(source, n, dtype, folder):
    return datasets.load(source, n, folder).astype(dtype)


def times(case, folder):
    from kpca import KernelPCA

    _, source, n, dtype, k, params = case
    X, model = rows(source, n, dtype, folder), KernelPCA(k, **{"kernel": "rbf", **params})
    fit, transform = race(partial(model.fit_transform, X), partial(model.transform, X), rounds=1)
    return fit, transform, getattr(model, "fit_report_", {})


def main():
    from race import CASES

    args, spawn, gains = arguments(__doc__), multiprocessing.get_context("spawn"), {}
    ours, other = (
        ProcessPoolExecutor(1, spawn, prefer, (path,)) for path in ([], [os.environ["OTHER"]])
    )
    header("case", "fit", "times faster", "transform", "times faster", "route", "passes")
    for case in (case for case in CASES if is_chosen(case[0], args)):
        runs = [pool.submit(times, case, args.data).result() for pool in [other, ours] * ROUNDS]
        old, new = (
            [min(run[i] for run in side) for i in (0, 1)] for side in (runs[::2], runs[1::2])
        )
        gains[case[0]], report = old[0] / new[0], runs[-1][2]
        row(
            case[0],
            duration(new[0]),
            f"{old[0] / new[0]:.2f}",
            duration(new[1]),
            f"{old[1] / new[1]:.2f}",
            f"{report['route']}, {report['precision']}",
            report["passes"],
        )
    non_linear = [gain for name, gain in gains.items() if "linear" not in name]
    print(f"\nGeometric mean of the non-linear fits: {geometric_mean(non_linear or [1]):.2f}")


if __name__ == "__main__":
    main()
