"""Fair timing, peak memory and Markdown tables, for the benchmark scripts."""

import argparse
import threading
import time
import warnings

import numpy as np
import psutil

#: OpenBLAS's threads spin for a while after a call, and would slow whoever runs next.
PAUSE = 0.15


def arguments(description, **counts):
    """The command line. Each keyword adds an option that takes a number, and gives its help."""
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", help="folder of real data sets; without it, rows are generated")
    for name, text in counts.items():
        parser.add_argument(f"--{name}", type=int, help=text)
    parser.add_argument("only", nargs="*", help="run only the cases with one of these words")
    return parser.parse_args()


def is_chosen(name, args):
    return not args.only or any(word in name for word in args.only)


def seconds(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def race(*jobs, rounds=3, patience=4.0):
    """Each job's best time over alternating rounds, of which the first also warms it up.

    A short job repeats within its round. One that has taken `patience` seconds runs no more.
    """
    times = [[] for _ in jobs]
    for _ in range(rounds):
        for job, taken in zip(jobs, times, strict=True):
            if sum(taken) < patience:
                time.sleep(PAUSE)
                until = time.perf_counter() + 0.1
                taken.append(seconds(job))
                while time.perf_counter() < until:
                    taken.append(seconds(job))
    return [min(taken) for taken in times]


def with_peak(job):
    """The job's result, and the most megabytes that the process held beyond its start."""
    process, finished = psutil.Process(), threading.Event()
    samples = [process.memory_info().rss]

    def watch():
        while not finished.wait(0.002):
            samples.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        result = job()
        samples.append(process.memory_info().rss)
    finally:
        finished.set()
        watcher.join()
    return result, (max(samples) - samples[0]) / 1e6


def duration(value):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if value >= size or unit == "µs":
            return f"{float(f'{value / size:.3g}'):g} {unit}"
    return None


def ratio(value):
    return f"{value:,.0f}x" if value >= 20 else f"{value:.1f}x"


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def header(*names):
    print("\n| " + " | ".join(names) + " |\n" + "|---" * len(names) + "|", flush=True)


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
