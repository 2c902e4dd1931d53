"""Benchmark data: real sets from a folder, or generated rows of the same shapes."""

import gzip
from pathlib import Path

import numpy as np
import scipy.sparse
from sklearn.datasets import load_digits, load_wine, make_circles
from sklearn.preprocessing import normalize, scale

#: Where Debian's dataset-fashion-mnist package puts its files.
FASHION_PACKAGE = Path("/usr/share/datasets/fashion-mnist")


def clustered(n, d, seed=0):
    """Ten clusters in up to 12 dimensions, bent into d, with noise; standardised."""
    rng, r = np.random.default_rng(seed), min(d, 12)
    centres = 1.5 * rng.normal(size=(10, r))
    mixing = rng.normal(size=(r, d)) / np.sqrt(r)
    latent = centres[rng.integers(10, size=n)] + rng.normal(size=(n, r))
    return scale(np.tanh(latent @ mixing) + 0.3 * rng.normal(size=(n, d)))


def rings(n):
    return make_circles(n, factor=0.3, noise=0.05, random_state=0)[0]


def documents(n, d, seed=0):
    """Unit-length sparse rows whose columns follow Zipf's law, within 20 topics."""
    rng = np.random.default_rng(seed)
    ranks = (d ** rng.random((n, 110))).astype(int) - 1
    words = np.where(ranks < 30, ranks, (ranks + 997 * rng.integers(20, size=(n, 1))) % d)
    entries = np.log(2 + ranks).ravel(), (np.repeat(np.arange(n), 110), words.ravel())
    return normalize(scipy.sparse.csr_matrix(entries, shape=(n, d)))


def zipf_counts(rng, families, draws):
    """Sparse counts of so many draws a row, from a family that lists the commonest column first."""
    n, d = len(draws), families.shape[1]
    rows = np.repeat(np.arange(n), draws)
    ranks = (d ** rng.random(len(rows))).astype(int) - 1
    columns = families[rng.integers(len(families), size=n)[rows], ranks]
    return scipy.sparse.csr_matrix((np.ones(len(rows), np.int32), (rows, columns)), (n, d))


def microbiomes(n, seed=0):
    """Sparse counts of 10,730 taxa at five body sites: some 140 taxa and 4,500 reads a sample."""
    rng, d = np.random.default_rng(seed), 10_730
    # Each site has its own order of abundance, near to one that all share. That makes two samples
    # share about as many taxa as the Human Microbiome Project's do, which sets the work.
    sites = np.argsort(np.log(np.arange(1, d + 1)) + 0.3 * rng.normal(size=(5, d)), axis=1)
    counts = zipf_counts(rng, sites, 1 + rng.gamma(3, 65, n).astype(int))
    counts.data = np.ceil(counts.data**1.7 * rng.lognormal(1, 1.6, counts.nnz)).astype(np.int32)
    return counts


def fingerprints(n, seed=0):
    """Sparse counts of some 40 fragments out of 2,048, in 50 chemical series."""
    rng, d = np.random.default_rng(seed), 2048
    series = np.argsort(np.log(np.arange(1, d + 1)) + 0.4 * rng.normal(size=(50, d)), axis=1)
    return zipf_counts(rng, series, rng.integers(30, 75, n)).astype(np.uint8)


def load(name, n=None, folder=None):
    """The first n rows of a set. Without a folder, the large sets are generated."""
    if name == "rings":
        return rings(n)
    if name in ("wine", "digits"):
        return scale((load_wine if name == "wine" else load_digits)().data)[:n]
    if name in ("hmp", "molecules"):
        if folder is None:
            return microbiomes(n or 6000) if name == "hmp" else fingerprints(n or 10_000)
        return scipy.sparse.load_npz(Path(folder, f"{name}.npz"))[:n]
    if folder is None:
        if name == "news20":
            return documents(n or 6000, 29_122)
        rows, d = {"letter": (20_000, 16), "usps": (9298, 256), "fashion": (70_000, 784)}[name]
        return clustered(n or rows, d) * (1 if name == "letter" else 0.4)
    if name == "news20":
        return scipy.sparse.load_npz(Path(folder, "news20.npz")).astype(np.float64)[:n]
    if name == "fashion":
        source = Path(folder) if list(Path(folder).glob("train-images*")) else FASHION_PACKAGE
        files = (source / f"{part}-images-idx3-ubyte.gz" for part in ("train", "t10k"))
        pixels = b"".join(gzip.decompress(file.read_bytes())[16:] for file in files)
        return np.frombuffer(pixels, np.uint8).reshape(-1, 784)[:n] / 255
    X = np.load(Path(folder, f"{name}.npz"))["X"].astype(np.float64)
    return np.ascontiguousarray((scale(X) if name == "letter" else X)[:n])
