"""onnxruntime gives the model's own scores."""

import kpca.onnx
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse
from kpca import KernelPCA, NystromKernelPCA
from numpy.testing import assert_array_equal
from oracle import FURTHER_KERNELS, KERNELS, gaussian
from skl2onnx import to_onnx
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

ROWS = np.abs(gaussian(260, 6) * [3, 2, 1.5, 1, 0.5, 0.2]) * (gaussian(260, 6, seed=1) > -1)
ROWS[[3, 250]] = 0
X = ROWS[:200]
BOUNDS = {"f4": 1e-3, "f8": 1e-6}
SETTINGS = [
    *({"kernel": kernel} for kernel in KERNELS + FURTHER_KERNELS),
    *({"kernel": "matern", "kernel_params": {"nu": nu}} for nu in (0.5, 2.5)),
    {"kernel": "poly", "degree": 2, "coef0": 0.5, "gamma": "scale"},
    {"kernel": "poly", "degree": 2.5},
]
MODELS = [
    *(KernelPCA(4, **params) for params in SETTINGS),
    *(
        NystromKernelPCA(4, n_landmarks=60, **params)
        for params in SETTINGS
        if params["kernel"] != "sigmoid" and params.get("degree") != 2.5
    ),
]
each_dtype = pytest.mark.parametrize("dtype", BOUNDS)


def run(exported, **inputs):
    onnx.checker.check_model(exported, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(exported.SerializeToString(), options).run(None, inputs)[0]


def check(model, rows, dtype, **options):
    rows = rows.astype(dtype)
    exported = to_onnx(model, rows[:1], **options)
    found, expected = run(exported, X=rows), model.transform(rows.astype("f8"))
    assert (found.dtype, found.shape) == (dtype, expected.shape)
    assert np.abs(found - expected).max() <= BOUNDS[dtype] * np.abs(expected).max()
    return exported


@each_dtype
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_each_kernel_gives_its_scores_on_new_and_training_rows(model, dtype):
    exported = check(model.fit(X.astype(dtype)), ROWS, dtype)
    assert {node.domain for node in exported.graph.node} == {""}


@each_dtype
@pytest.mark.parametrize("estimator", [KernelPCA, NystromKernelPCA])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "matern", "laplacian", "cosine"])
def test_rows_far_from_the_origin_stay_accurate(estimator, kernel, dtype):
    offset = 1e5 if dtype == "f4" or kernel == "cosine" else 1.7e9
    check(estimator(3, kernel=kernel).fit(X + offset), ROWS + offset, dtype)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_shift_keeps_far_rows_in_float32(kernel):
    exported = check(KernelPCA(3, kernel=kernel).fit(X + 1e5), ROWS + 1e5, "f4")
    assert {array.data_type for array in exported.graph.initializer} == {onnx.TensorProto.FLOAT}


@each_dtype
@pytest.mark.parametrize(
    ("params", "gap"),
    [
        ({"kernel": "rbf", "gamma": 1e-8}, 0),
        ({"kernel": "rbf"}, 1e6),
        ({"kernel": "matern", "kernel_params": {"nu": 0.5}}, 9999),
    ],
    ids=str,
)
def test_a_tiny_gamma_and_far_apart_clusters_stay_accurate(params, gap, dtype):
    rows = ROWS + gap * (np.arange(len(ROWS)) % 2)[:, None]
    check(KernelPCA(4, **params).fit(rows[:200]), rows, dtype)


@each_dtype
@pytest.mark.parametrize("kernel", ["linear", "cosine", "rbf", "minmax"])
def test_a_weighted_fit_on_sparse_rows_exports(kernel, dtype):
    rows = np.hstack([ROWS, np.abs(gaussian(260, 40)) * (gaussian(260, 40, seed=2) > 2)])
    model = KernelPCA(3, kernel=kernel)
    model.fit(scipy.sparse.csr_matrix(rows[:200]), sample_weight=np.arange(200) % 3)
    check(model, rows, dtype)


@each_dtype
@pytest.mark.parametrize("estimator", [KernelPCA, NystromKernelPCA])
def test_a_pipeline_gives_its_labels(estimator, dtype):
    wine, labels = load_wine(return_X_y=True)
    wine = wine.astype(dtype)
    pipeline = make_pipeline(StandardScaler(), estimator(5, kernel="rbf"), LogisticRegression())
    exported = to_onnx(pipeline.fit(wine, labels), wine[:1], options={"zipmap": False})
    assert_array_equal(run(exported, X=wine), pipeline.predict(wine))
    check(pipeline[:-1], wine, dtype)


def test_two_models_share_a_graph_at_the_oldest_opset():
    union = make_union(KernelPCA(2, kernel="laplacian"), NystromKernelPCA(kernel="chi2")).fit(X)
    check(union, ROWS, "f4", target_opset=13)
    with pytest.raises(ValueError, match="target_opset=13 or later"):
        to_onnx(union, X[:1], target_opset=12)


def test_a_frame_goes_in_column_by_column():
    frame = pd.DataFrame(X, columns=list("abcdef")).astype({"a": "i8"})
    model = KernelPCA(3, kernel="rbf").fit(frame)
    found = run(to_onnx(model, frame[:1]), **{name: frame[[name]].to_numpy() for name in frame})
    assert np.abs(found - model.transform(frame)).max() < 1e-6


def test_bits_give_float32_scores():
    bits = gaussian(200, 64) > 0.5
    model = KernelPCA(3, kernel="tanimoto").fit(bits)
    found = run(to_onnx(model, bits[:1]), X=bits)
    assert found.dtype == np.float32
    assert np.abs(found - model.transform(bits)).max() < 1e-5


@pytest.mark.parametrize("params", [{"kernel": "rbf", "gamma": 0}, {"kernel": "poly", "degree": 0}])
def test_a_constant_kernel_gives_zeros(params):
    assert_array_equal(run(to_onnx(KernelPCA(2, **params).fit(X), X[:1]), X=X), np.zeros((200, 2)))


def test_the_graph_holds_only_what_prediction_needs():
    rows = gaussian(2000, 20).astype("f4")
    for model, numbers in [
        (KernelPCA(3, kernel="rbf", fit_inverse_transform=True), 2000 * (20 + 3 + 1)),
        (NystromKernelPCA(3, n_landmarks=100), 100 * (20 + 3 + 1)),
        (KernelPCA(3), 20 * (3 + 1)),
    ]:
        assert to_onnx(model.fit(rows), rows[:1]).ByteSize() < 4 * numbers + 3000


@pytest.mark.parametrize(("kernel", "named"), [("precomputed",) * 2, (np.dot, "callable")])
def test_a_kernel_that_onnx_cannot_express_is_named(kernel, named):
    K = X[:20] @ X[:20].T
    with pytest.raises(ValueError, match=f"ONNX cannot express a {named} kernel"):
        to_onnx(KernelPCA(2, kernel=kernel).fit(K), K[:1])


def test_a_subclass_can_be_registered_unless_it_has_its_own_transform():
    class Renamed(KernelPCA):
        pass

    class Doubled(KernelPCA):
        def transform(self, X):
            return 2 * super().transform(X)

    kpca.onnx.register(Renamed)
    check(Renamed(2, kernel="rbf").fit(X), ROWS, "f8")
    with pytest.raises(ValueError, match="Doubled's own transform"):
        kpca.onnx.register(Doubled)
