"""A reader that follows docs/file-format.md, and uses nothing of kpca's, reproduces its results."""

import io
import json
import struct
import zlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from kpca import KernelPCA, NystromKernelPCA, PCoA
from numpy.testing import assert_allclose
from oracle import FURTHER_KERNELS, KERNELS, METRICS
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances


class Payload(io.BytesIO):
    """One method for each type of the specification."""

    def int(self):
        value, shift = 0, 0
        while True:
            (byte,) = self.read(1)
            value, shift = value | (byte & 127) << shift, shift + 7
            if byte < 128:
                return value

    def float(self):
        return struct.unpack("<d", self.read(8))[0]

    def bool(self):
        return (False, True)[self.read(1)[0]]

    def bytes(self):
        return self.read(self.int())

    def string(self):
        return self.bytes().decode()

    def of(self, kind):
        if kind.endswith("?"):
            return self.of(kind[:-1]) if self.bool() else None
        if kind.startswith("["):
            return [self.of(kind[1:-1]) for _ in range(self.int())]
        return getattr(self, kind)()

    def record(self, fields, **known):
        pairs = (field.split(":") for field in fields.split())
        return SimpleNamespace(**known, **{name: self.of(kind) for name, kind in pairs})

    def choice(self, *alternatives):
        name, _, fields = alternatives[self.int()].partition(" ")
        return self.record(fields, name=name)

    def vector(self):
        return np.frombuffer(self.bytes(), "<f8")

    def matrix(self):
        shape = self.int(), self.int()
        return self.vector().reshape(shape, order="F")

    def triangle(self):
        values = self.vector()
        upper = np.zeros([int(np.sqrt(2 * len(values)))] * 2)
        upper[np.triu_indices_from(upper)] = values
        return upper.T

    def rows(self):
        tag = self.int()
        if tag == 2:
            csr = self.record("single:bool width:int starts:[int] columns:[int] values:vector")
            shape = len(csr.starts) - 1, csr.width
            return scipy.sparse.csr_array((csr.values, csr.columns, csr.starts), shape).toarray()
        shape, dtype = (self.int(), self.int()), {0: "<f4", 1: "<f8", 3: "u1"}[tag]
        return np.frombuffer(self.bytes(), dtype).reshape(shape).astype(float)

    def gamma(self):
        gamma = self.choice("value value:float", "scale", "auto", "median")
        return getattr(gamma, "value", gamma.name)

    def components(self):
        return self.choice("count value:int", "share value:float", "all")

    def kernel(self):
        return self.record("name:string gamma:gamma degree:float coef0:float nu:float")

    def exact(self):
        return self.record("solver:int tol:float max_iter:int? cache_size:float? remove_zero:bool")

    def nystrom(self):
        return self.record("n_landmarks:int landmarks:rows?")

    def basis(self):
        return self.record("rows:rows dense_columns:[int]? shift:[float] has_offset:bool")

    def expansion(self):
        return self.choice(
            "exact vectors:matrix row_means:vector",
            "nystrom coefficients:matrix offsets:vector pivots:[int] whitening:triangle "
            "count:int mean:vector scatter:triangle diagonal:float",
        )

    def learned(self):
        return self.record("scores:rows coefficients:matrix mean:vector")

    def model(self):
        return self.record(
            "kernel:kernel n_features:int basis:basis? expansion:expansion eigenvalues:vector "
            "trace:float n_samples:int is_single:bool learned:learned? positive_sum:float "
            "weights:vector? total_weight:float unit_weight:float"
        )

    def setting1(self):
        return self.choice(
            "linear",
            "poly degree:int gamma:gamma coef0:float",
            "rbf gamma:gamma",
            "sigmoid gamma:gamma coef0:float",
            "cosine",
            "poly degree:float gamma:gamma coef0:float",
            "precomputed",
        )

    def kernel1(self):
        return self.choice(
            "linear",
            "cosine",
            "poly degree:float gamma:float coef0:float",
            "rbf gamma:float",
            "sigmoid gamma:float coef0:float",
        )

    def model1(self):
        model = self.record(
            "kernel:kernel1 n_features:int dense_columns:[int]? shift:[float] unit_rows:bool "
            "has_offset:bool rows:rows? expansion:expansion eigenvalues:vector trace:float "
            "n_samples:int is_single:bool learned:learned?",
            weights=None,
        )
        # It has the fields of a basis among its own.
        model.basis = None if model.rows is None else model
        if model.rows is None:
            model.kernel.name = "precomputed"
        return model


def read(path):
    data = path.read_bytes()
    magic, version, length, checksum = struct.unpack_from("<8sIQI", data)
    assert (magic, length, checksum) == (b"\x89KPCA\r\n\x1a", len(data) - 24, zlib.crc32(data[24:]))
    payload = Payload(data[24:])
    estimator = payload.string()
    kernel, model = {1: ("setting1", "model1"), 2: ("kernel", "model")}[version]
    method = "nystrom" if estimator == "NystromKernelPCA" else "exact"
    file = payload.record(
        f"kernel:{kernel} components:components seed:int alpha:float? method:{method} "
        f"model:{model}? names:[string]? python:string?",
        estimator=estimator,
        version=version,
    )
    assert not payload.read()
    return file


def over(above, below, if_empty):
    return np.divide(above, below, out=np.full_like(above, if_empty), where=below != 0)


def scaled(kernel, X):
    if kernel.name in ("cosine", "cosine distance"):
        return over(X, np.linalg.norm(X, axis=1, keepdims=True), 0)
    return (X != 0).astype(float) if kernel.name == "jaccard distance" else X


def kernel_values(k, X, Y):
    x, y, dot = X[:, None], Y[None], X @ Y.T
    squares, absolute = ((x - y) ** 2).sum(axis=2), abs(x - y).sum(axis=2)

    def matern():
        t = np.sqrt(2 * k.nu * k.gamma * squares)
        return {0.5: 1, 1.5: 1 + t, 2.5: 1 + t + t**2 / 3}[k.nu] * np.exp(-t)

    values = {
        "linear": lambda: dot,
        "cosine": lambda: dot,
        "poly": lambda: (k.gamma * dot + k.coef0) ** k.degree,
        "rbf": lambda: np.exp(-k.gamma * squares),
        "sigmoid": lambda: np.tanh(k.gamma * dot + k.coef0),
        "laplacian": lambda: np.exp(-k.gamma * absolute),
        "matern": matern,
        "chi2": lambda: np.exp(-k.gamma * over((x - y) ** 2, x + y, 0).sum(axis=2)),
        "tanimoto": lambda: over(dot, squares + dot, 1),
        "minmax": lambda: over(np.minimum(x, y).sum(axis=2), np.maximum(x, y).sum(axis=2), 1),
        "manhattan distance": lambda: absolute,
        "cosine distance": lambda: (1 - dot) * (x.any(axis=2) | y.any(axis=2)),
        "braycurtis distance": lambda: over(absolute, (x + y).sum(axis=2), 0),
        "jaccard distance": lambda: over(absolute, absolute + dot, 0),
    }[k.name]()
    return -0.5 * values**2 if k.name.endswith("distance") else values


def basis_values(file, X):
    kernel, basis = file.model.kernel, file.model.basis
    if basis is None:
        return X if kernel.name == "precomputed" else -0.5 * X**2
    if kernel.name == "callable distance":
        metric, params, _ = json.loads(file.python)["called"]
        return -0.5 * pairwise_distances(X, basis.rows, metric, **params) ** 2
    shift = np.zeros(file.model.n_features)
    shift[slice(None) if basis.dense_columns is None else basis.dense_columns] = basis.shift
    values = kernel_values(kernel, scaled(kernel, X) - shift, scaled(kernel, basis.rows) - shift)
    return values - kernel_values(kernel, 0 * X[:1], 0 * X[:1]) if basis.has_offset else values


def scores(file, X):
    model, values = file.model, basis_values(file, X)
    expansion = model.expansion
    if expansion.name == "nystrom":
        return (values @ expansion.coefficients - expansion.offsets)[:, :-1]
    V = expansion.vectors
    w = np.ones(len(V)) if model.weights is None else model.weights
    A = over(w[:, None] * (V - w @ V / w.sum()), np.sqrt(model.eigenvalues.clip(0)), 0)
    return values @ A - expansion.row_means @ A


RNG = np.random.default_rng(0)
#: Counts with full columns, nearly empty ones, and an empty row in each part.
COUNTS = RNG.poisson(np.geomspace(5, 0.01, 9), (170, 9)).astype(float)
COUNTS[[3, -1]] = 0
X, NEW, WEIGHTS = COUNTS[:150], COUNTS[150:], RNG.choice([0, 0.5, 1, 3], 150)
FIXTURES = sorted((Path(__file__).parent / "fixtures").glob("v*/*.bin"))
each_weighting = pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["equal", "weighted"])


@pytest.fixture
def saved(tmp_path):
    def save_and_read(model):
        model.save(tmp_path / "model.bin")
        return read(tmp_path / "model.bin")

    return save_and_read


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_released_files_give_their_recorded_scores(path):
    file = read(path)
    found = scores(file, np.loadtxt(path.with_suffix(".input.txt")))
    expected = np.loadtxt(path.with_suffix(".output.txt"))[:, : len(file.model.eigenvalues)]
    assert f"v{file.version}" == path.parent.name
    assert_allclose(found, expected, atol=1e-4 if file.model.is_single else 1e-9)


@each_weighting
@pytest.mark.parametrize("container", [np.array, np.float32, np.uint8, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    "model",
    [
        *(KernelPCA(3, kernel=kernel, gamma=0.01) for kernel in KERNELS + FURTHER_KERNELS),
        *(KernelPCA(0.5, kernel="matern", kernel_params={"nu": nu}) for nu in (0.5, 2.5)),
        KernelPCA(2, kernel="poly", degree=1.5, gamma="scale", max_iter=900, cache_size=5),
        *(
            NystromKernelPCA(3, kernel=kernel, gamma=0.01, n_landmarks=30)
            for kernel in ("linear", "cosine", "poly", "rbf", "laplacian", "tanimoto")
        ),
        NystromKernelPCA(gamma="median", landmarks=X[:20]),
        *(PCoA(3, metric=metric) for metric in [*METRICS, "canberra", "seuclidean"]),
    ],
    ids=repr,
)
def test_version_2_files_give_the_models_scores(model, container, weights, saved):
    file = saved(model.fit(container(X), sample_weight=weights))
    stored, expected = file.model, model.transform(NEW)
    assert (file.version, file.estimator) == (2, type(model).__name__)
    tolerance = 1e-4 if stored.is_single else 1e-9
    assert_allclose(scores(file, NEW), expected, atol=tolerance * abs(expected).max())
    values, unit = stored.eigenvalues, stored.unit_weight
    whole = max(stored.trace, stored.positive_sum, values.clip(0).sum())
    assert_allclose(values / whole, model.explained_variance_ratio_, rtol=tolerance)
    assert_allclose(values / (stored.total_weight - unit), model.explained_variance_, tolerance)


@each_weighting
@pytest.mark.parametrize(
    ("model", "between"),
    [
        (KernelPCA(3, kernel="precomputed"), np.inner),
        (PCoA(None, metric="precomputed"), lambda A, B: cdist(A, B, "cityblock")),
    ],
    ids=["kernel", "distances"],
)
def test_a_precomputed_models_file_gives_its_scores(model, between, weights, saved):
    file = saved(model.fit(between(X, X), sample_weight=weights))
    assert_allclose(scores(file, between(NEW, X)), model.transform(between(NEW, X)), atol=1e-7)


@pytest.mark.parametrize("estimator", [KernelPCA, NystromKernelPCA])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "cosine"])
def test_the_file_gives_the_learned_inverse(estimator, kernel, saved):
    model = estimator(3, kernel=kernel, gamma=0.01, fit_inverse_transform=True).fit(X)
    stored, Z = saved(model).model, model.transform(NEW)
    k, learned = stored.kernel, stored.learned
    values = kernel_values(k, scaled(k, Z), scaled(k, learned.scores))
    assert_allclose(
        learned.mean + values @ learned.coefficients, model.inverse_transform(Z), atol=1e-9
    )


def test_a_nystrom_file_holds_its_features_sums(saved):
    file = saved(NystromKernelPCA(n_landmarks=20, gamma=0.05).fit(X, sample_weight=WEIGHTS))
    sums = file.model.expansion
    features = basis_values(file, X)[:, sums.pivots] @ sums.whitening.T
    mean = WEIGHTS @ features / WEIGHTS.sum()
    scatter = (features - mean).T * WEIGHTS @ (features - mean)
    assert_allclose(sums.mean, mean, atol=1e-9)
    assert_allclose(sums.scatter, np.tril(scatter), atol=1e-9)
    assert (sums.count, sums.diagonal) == (np.count_nonzero(WEIGHTS), pytest.approx(WEIGHTS.sum()))


def test_the_settings_are_where_the_specification_says(saved):
    frame = pd.DataFrame(X, columns=list("abcdefghç"))
    settings = {"eigen_solver": "lanczos", "tol": 1e-5, "max_iter": 900, "cache_size": 5}
    model = KernelPCA(0.5, kernel="rbf", gamma="median", random_state=300, **settings).fit(frame)
    file = saved(model)
    assert (file.kernel.gamma, file.model.kernel.gamma) == ("median", model.gamma_)
    assert (file.components.value, file.seed, file.alpha) == (0.5, 300, None)
    assert list(vars(file.method).values()) == [2, 1e-5, 900, 5, False]
    assert file.names == list(frame.columns)
    assert json.loads(file.python)["params"] == model.get_params()
