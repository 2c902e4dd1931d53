"""PCoA and the further kernels beside scikit-bio, RDKit and scikit-learn, and at large sizes.

The parts are "agreement", "race" and "large". A word chooses a part, or the cases with it in their
names. Those against scikit-bio and RDKit need `pip install scikit-bio rdkit`.
"""

from functools import cache, partial

import datasets
import numpy as np
from kpca import KernelPCA, NystromKernelPCA, PCoA
from large import alone, time_and_total_megabytes
from sklearn.decomposition import KernelPCA as Peer
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics.pairwise import chi2_kernel, laplacian_kernel, manhattan_distances
from timing import arguments, duration, header, is_chosen, race, ratio, row, seconds

K = 10


def capped(n, args):
    return min(n, args.rows or n)


@cache
def load(name, n, folder):
    return datasets.load(name, n, folder)


def hmp(args):
    return load("hmp", capped(6000, args), args.data)


@cache
def beta_diversity(n, folder):
    """scikit-bio's Bray-Curtis distances and their time. They take minutes, so they run once."""
    from skbio import diversity

    counts, found = load("hmp", n, folder).toarray(), []
    taken = seconds(lambda: found.append(diversity.beta_diversity("braycurtis", counts)))
    return found[0], taken


def pcoa(distances, method, dimensions=K):
    from skbio.stats import ordination

    return ordination.pcoa(distances, method=method, dimensions=dimensions, seed=0)


def by_hand(counts):
    """Bray-Curtis from scikit-learn's sparse Manhattan distances, then scikit-bio's fsvd."""
    from skbio import DistanceMatrix

    distances, sums = manhattan_distances(counts), np.asarray(counts.sum(axis=1))
    distances /= sums + sums.T
    return pcoa(DistanceMatrix(distances, validate=False), "fsvd")


def tanimoto(X, Y):
    """In the rows' own type, which must be a float."""
    shared = X @ Y.T
    union = X.sum(axis=1)[:, None] + Y.sum(axis=1)
    union -= shared
    shared /= union
    return shared


def arpack(matrix):
    peer = Peer(K, kernel="precomputed", eigen_solver="arpack", copy_X=False, random_state=0)
    peer.fit_transform(matrix)
    return peer.eigenvalues_


def value_gap(values, expected):
    return np.abs(values - expected).max() / expected[0]


def gaps(model, scores, values, expected, ratios):
    """The gaps in eigenvalues, proportions, and the scores of axes that are 1% from the next."""
    steps = np.abs(np.diff(values, prepend=np.inf, append=0))
    apart = (np.minimum(steps[1:], steps[:-1]) > 0.01 * values) & (values > 1e-6 * values[0])
    signed = expected * np.sign(np.sum(scores * expected, axis=0))
    errors = np.abs(scores - signed).max(axis=0)[apart] / np.abs(expected).max(axis=0)[apart]
    found = (
        value_gap(model.eigenvalues_, values),
        np.abs(model.explained_variance_ratio_ - ratios).max(),
        errors.max(),
    )
    assert np.all(np.less(found, (1e-9, 1e-9, 1e-6))), found
    first = f"{model.eigenvalues_[0]:.7f} ({model.explained_variance_ratio_[0]:.2%})"
    return f"{len(scores):,}", len(values), first, *(f"{gap:.0e}" for gap in found)


def agree_with_scikit_bio(args, n, k):
    n = capped(n, args)
    counts, distances = load("hmp", n, args.data), beta_diversity(n, args.data)[0]
    model, peer = PCoA(k, metric="braycurtis"), pcoa(distances, "eigh", k or 0)
    scores, values = model.fit_transform(counts), peer.eigvals.to_numpy()
    kept = slice(scores.shape[1])
    assert np.all(values[kept.stop :] < 1e-9 * values[0]), "an axis is missing"
    ratios = peer.proportion_explained.to_numpy()
    return gaps(model, scores, values[kept], peer.samples.to_numpy()[:, kept], ratios[kept])


def agree_with_rdkit(args, kernel):
    from rdkit import DataStructs

    counts, vectors = load("molecules", capped(2000, args), args.data), []
    for molecule in counts:
        if kernel == "tanimoto":
            vector = DataStructs.ExplicitBitVect(counts.shape[1])
            vector.SetBitsFromList(molecule.indices.tolist())
        else:
            vector = DataStructs.UIntSparseIntVect(counts.shape[1])
            for column, count in zip(molecule.indices, molecule.data, strict=True):
                vector[int(column)] = int(count)
        vectors.append(vector)
    matrix = np.array([DataStructs.BulkTanimotoSimilarity(vector, vectors) for vector in vectors])
    model, peer = KernelPCA(K, kernel=kernel), Peer(K, kernel="precomputed", eigen_solver="dense")
    scores = model.fit_transform(counts > 0 if kernel == "tanimoto" else counts)
    expected, trace = peer.fit_transform(matrix), np.trace(matrix) - matrix.sum() / len(matrix)
    return gaps(model, scores, peer.eigenvalues_, expected, peer.eigenvalues_ / trace)


def contest(model, X, peer, tolerance, earlier=0.0):
    """Race a peer that returns its eigenvalues, and has already spent `earlier` seconds."""
    found = []
    own, their = race(partial(model.fit_transform, X), lambda: found.append(peer()))
    gap, their = value_gap(model.eigenvalues_, np.asarray(found[-1])), their + earlier
    assert gap < tolerance, gap
    report = model.fit_report_
    route = f"{report['route']}, {report['precision']}"
    return duration(own), duration(their), ratio(their / own), f"{gap:.0e}", route


def race_beta_diversity(args):
    counts, model = hmp(args), PCoA(K, metric="braycurtis")
    distances, taken = beta_diversity(counts.shape[0], args.data)
    return contest(model, counts, lambda: pcoa(distances, "eigh").eigvals, 1e-9, taken)


def race_by_hand(args):
    counts = hmp(args)
    return contest(PCoA(K, metric="braycurtis"), counts, lambda: by_hand(counts).eigvals, 0.1)


def race_precomputed(args, method):
    distances = beta_diversity(capped(6000, args), args.data)[0]
    model, tolerance = PCoA(K, metric="precomputed"), 0.1 if method == "fsvd" else 1e-9
    return contest(model, distances, lambda: pcoa(distances, method).eigvals, tolerance)


def race_tanimoto(args):
    bits = load("molecules", capped(10_000, args), args.data).toarray() > 0

    def peer():
        rows = bits.astype(np.float32)
        return arpack(tanimoto(rows, rows))

    return contest(KernelPCA(K, kernel="tanimoto"), bits, peer, 1e-4)


def race_kernel(args, source, n, kernel):
    X = load(source, capped(n, args), args.data)
    X, gamma = X - X.min(axis=0) if kernel == "chi2" else X, 1 / X.shape[1]
    matrix = {
        "laplacian": partial(laplacian_kernel, gamma=gamma),
        "matern": Matern(gamma**-0.5, nu=1.5),
        "chi2": partial(chi2_kernel, gamma=gamma),
    }[kernel]
    return contest(KernelPCA(K, kernel=kernel, gamma=gamma), X, lambda: arpack(matrix(X)), 1e-9)


def half_squared_bray_curtis(X, Y):
    sums = np.asarray(X.sum(axis=1)) + np.asarray(Y.sum(axis=1)).T
    return -0.5 * (manhattan_distances(X, Y) / sums) ** 2


def sampled_residual(X, scores, values, kernel):
    """The worst ‖Kc·v − λv‖/λ, estimated without kpca from 200 rows."""
    V, n = scores / np.sqrt(values), X.shape[0]
    rows, centred = np.random.default_rng(0).choice(n, min(n, 200), replace=False), V - V.mean(0)
    blocks = (slice(start, start + 10_000) for start in range(0, n, 10_000))
    products = sum(kernel(X[rows], X[block]) @ centred[block] for block in blocks)
    # Centring takes the same constant from every row, which the sample's mean stands in for.
    return ((products - V[rows] * values).std(axis=0) * np.sqrt(n) / values).max()


def bits_of(n):
    """Dense bits, one to a byte, made in pieces to spare a second copy."""
    bits, pool = np.empty((n, 2048), bool), datasets.fingerprints(n)
    for start in range(0, n, 10_000):
        bits[start : start + 10_000] = pool[start : start + 10_000].toarray()
    return bits


def fit_large(model, make, n, kernel):
    X, found = make(n), []
    taken, peak = time_and_total_megabytes(lambda: found.append(model.fit_transform(X)))
    report = model.fit_report_
    return (
        f"{n:,}",
        duration(taken),
        f"{peak:,.0f} MB",
        f"{report['route']}, {report['precision']}, {report['passes']} passes",
        f"{report['residual']:.0e}",
        f"{sampled_residual(X, found[0], model.eigenvalues_, kernel):.0e}",
    )


def tanimoto_of_bits(X, Y):
    return tanimoto(X.astype(float), Y.astype(float))


def large(args, model, make, n, kernel):
    return alone(fit_large, model, make, capped(n, args), kernel)


#: Each part's columns, and each of its cases' name, function and arguments.
PARTS = {
    "agreement": (
        ["rows", "axes", "λ₁", "eigenvalue gap / λ₁", "proportion gap", "score gap / largest"],
        [
            ("HMP, Bray-Curtis: scikit-bio's `eigh`", agree_with_scikit_bio, 6000, K),
            ("HMP, all axes: scikit-bio's `eigh`", agree_with_scikit_bio, 1000, None),
            ("molecules, bits: RDKit", agree_with_rdkit, "tanimoto"),
            ("molecules, counts: RDKit", agree_with_rdkit, "minmax"),
        ],
    ),
    "race": (
        ["kpca", "peer", "ratio", "eigenvalue gap / λ₁", "route"],
        [
            ("HMP, Bray-Curtis: `beta_diversity` and `pcoa`", race_beta_diversity),
            ("HMP, Bray-Curtis: sparse `manhattan_distances` and `fsvd`", race_by_hand),
            ("HMP, precomputed: `eigh`", race_precomputed, "eigh"),
            ("HMP, precomputed: `fsvd`", race_precomputed, "fsvd"),
            ("molecules, Tanimoto: float32 NumPy and ARPACK", race_tanimoto),
            *(
                (f"{name} {n:,}, {kernel}: ARPACK", race_kernel, name.lower(), n, kernel)
                for name, n, kernel in [
                    ("Letter", 8000, "laplacian"),
                    ("Letter", 8000, "matern"),
                    ("Letter", 8000, "chi2"),
                    ("USPS", 4000, "laplacian"),
                ]
            ),
        ],
    ),
    "large": (
        ["rows", "time", "process peak", "route", "reported residual", "sampled residual"],
        [
            (
                "generated microbiomes, Bray-Curtis, `cache_size=1024`",
                large,
                PCoA(K, metric="braycurtis", cache_size=1024),
                datasets.microbiomes,
                60_000,
                half_squared_bray_curtis,
            ),
            (
                "generated fingerprints, exact, `cache_size=1024`",
                large,
                KernelPCA(K, kernel="tanimoto", cache_size=1024),
                bits_of,
                100_000,
                tanimoto_of_bits,
            ),
            (
                "generated fingerprints, Nystrom, 1,000 landmarks",
                large,
                NystromKernelPCA(K, kernel="tanimoto"),
                bits_of,
                1_000_000,
                tanimoto_of_bits,
            ),
        ],
    ),
}


def main():
    args = arguments(__doc__, rows="the most rows in any case, for a quick check")
    for part, (columns, cases) in PARTS.items():
        chosen = [case for case in cases if is_chosen(f"{part} {case[0]}", args)]
        if chosen:
            header(part, *columns)
        for name, measure, *settings in chosen:
            row(name, *measure(args, *settings))


if __name__ == "__main__":
    main()
