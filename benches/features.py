"""Time everything else that users call, small and large, beside scikit-learn's equivalent."""

import os
import pickle
import tempfile
from functools import partial
from pathlib import Path

import datasets
import kpca
import numpy as np
import pandas as pd
from kpca import KernelPCA, KernelPCADetector, NystromKernelPCA
from sklearn.decomposition import PCA, IncrementalPCA
from sklearn.decomposition import KernelPCA as Peer
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from timing import arguments, duration, header, is_chosen, race, ratio, row

FOLDER = tempfile.TemporaryDirectory()
FILE, PICKLE = Path(FOLDER.name, "model.bin"), Path(FOLDER.name, "model.pickle")


def pair(**params):
    params = {"n_components": 10, "kernel": "rbf", **params}
    return KernelPCA(**params), Peer(eigen_solver="arpack", **params)


def fits(X, **params):
    return [partial(model.fit_transform, X) for model in pair(**params)]


def sparse_rbf(X):
    return fits(datasets.documents(len(X), 30_000), gamma=1.0)


def precomputed(X):
    return fits(rbf_kernel(X), kernel="precomputed")


def data_frame(X):
    return fits(pd.DataFrame(X).add_prefix("x"))


def learned_inverse_fit(X):
    return [partial(model.fit, X) for model in pair(fit_inverse_transform=True)]


def learned_inverse(X):
    models = pair(fit_inverse_transform=True)
    return [partial(model.inverse_transform, model.fit_transform(X)) for model in models]


def learned_denoise(X):
    ours, peer = (model.fit(X) for model in pair(fit_inverse_transform=True))
    return partial(ours.denoise, X), lambda: peer.inverse_transform(peer.transform(X))


def pre_image_denoise(X):
    """scikit-learn has no pre-image search, so its learned inverse stands in."""
    return partial(pair()[0].fit(X).denoise, X), learned_denoise(X)[1]


def fit_and_pre_image_denoise(X):
    ours, peer = pair()[0], pair(fit_inverse_transform=True)[1]
    return lambda: ours.fit(X).denoise(X), lambda: peer.inverse_transform(peer.fit(X).transform(X))


def variance_share(X):
    """The peer is told the count, which it could learn only from a full decomposition."""
    ours = KernelPCA(0.9, kernel="rbf", gamma="median").fit(X)
    peer = Peer(len(ours.eigenvalues_), kernel="rbf", gamma=ours.gamma_, eigen_solver="arpack")
    return partial(ours.fit, X), partial(peer.fit, X)


def detector(X):
    ours, peer = KernelPCADetector(), variance_share(X)[1].func.__self__

    def by_hand():
        for train, test in KFold().split(X):
            peer.fit(X[train]).transform(X[test])
        peer.fit(X)

    return partial(ours.fit, X), by_hand


def reconstruction_error_against_our_transform(X):
    model = pair()[0].fit(X)
    return partial(model.reconstruction_error, X), partial(model.transform, X)


def save(X):
    ours, peer = (model.fit(X) for model in pair())

    def dump():
        with PICKLE.open("wb") as file:
            pickle.dump(peer, file)

    return partial(ours.save, FILE), dump


def save_against_a_synced_pickle(X):
    """The peer's file is as safe from a crash as ours."""
    ours, dump = save(X)

    def dump_safely():
        dump()
        with PICKLE.open("rb+") as file:
            os.fsync(file.fileno())
        PICKLE.replace(PICKLE.with_suffix(".whole"))

    return ours, dump_safely


def load(X):
    for job in save(X):
        job()

    def undump():
        with PICKLE.open("rb") as file:
            pickle.load(file)

    return partial(kpca.load, FILE), undump


def load_4000_columns(X):
    return load(datasets.clustered(len(X), 4000))


def nystrom(X):
    X, m = np.tile(X, (10, 1)) + np.random.default_rng(0).normal(size=(10 * len(X), 1)), len(X) // 5
    peer = make_pipeline(Nystroem(n_components=m), PCA(10))
    return partial(NystromKernelPCA(10, n_landmarks=m).fit_transform, X), partial(
        peer.fit_transform, X
    )


def partial_fit(X):
    ours = NystromKernelPCA(10, n_landmarks=len(X) // 5).fit(X)
    features, peer = Nystroem(n_components=len(X) // 5).fit(X), IncrementalPCA(10)
    return partial(ours.partial_fit, X), lambda: peer.partial_fit(features.transform(X))


FEATURES = [
    sparse_rbf,
    precomputed,
    data_frame,
    learned_inverse_fit,
    learned_inverse,
    learned_denoise,
    pre_image_denoise,
    fit_and_pre_image_denoise,
    variance_share,
    detector,
    reconstruction_error_against_our_transform,
    save,
    save_against_a_synced_pickle,
    load,
    load_4000_columns,
    nystrom,
    partial_fit,
]

if __name__ == "__main__":
    args, sizes = arguments(__doc__), (500, 5000)
    header("job", "500 rows: kpca / peer", "ratio", "5,000 rows: kpca / peer", "ratio")
    for feature in FEATURES:
        if is_chosen(feature.__name__, args):
            times = (race(*feature(datasets.clustered(n, 30)), patience=4) for n in sizes)
            cells = [
                f"{duration(own)} / {duration(peer)} | {ratio(peer / own)}" for own, peer in times
            ]
            row(feature.__name__.replace("_", " "), *cells)
