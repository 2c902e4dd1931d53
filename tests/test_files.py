"""Saving and loading."""

import errno
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import kpca
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from kpca import KernelPCA, ModelFileError, NystromKernelPCA
from numpy.testing import assert_allclose, assert_array_equal
from oracle import gaussian

FIXTURES = Path(__file__).parent / "fixtures"
X = gaussian(60, 4) * (gaussian(60, 4, seed=1) > [-3, 0, 1, 1])
METHODS = ["transform", "denoise", "reconstruction_error", "hotelling_t2", "feature_sensitivity"]
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX resource limits")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.bin"


@pytest.mark.parametrize("container", [np.array, np.float32, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    "model",
    [
        KernelPCA(random_state=3, eigen_solver="arpack", n_jobs=1, copy_X=False),
        KernelPCA(0.9, kernel="rbf", gamma="median", cache_size=10),
        KernelPCA(3, kernel="poly", degree=2, fit_inverse_transform=True),
        NystromKernelPCA(3, n_landmarks=20),
        NystromKernelPCA(3, kernel="cosine", fit_inverse_transform=True),
    ],
    ids=repr,
)
def test_a_loaded_model_gives_the_same_bits(model, container, path):
    rows = container(X)
    model.fit(rows).save(path)
    loaded = kpca.load(path)
    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params()
    for method in METHODS:
        assert getattr(loaded, method)(rows).tobytes() == getattr(model, method)(rows).tobytes()
    scores = model.transform(rows)
    assert_array_equal(loaded.inverse_transform(scores), model.inverse_transform(scores))
    for name in ("eigenvalues_", "explained_variance_ratio_", "gamma_", "n_features_in_"):
        assert_array_equal(getattr(loaded, name), getattr(model, name))


def test_names_output_and_later_parameters_are_saved(path):
    frame = pd.DataFrame(X, columns=["a", "b", "ç", "d"])
    model = KernelPCA(np.int64(2), kernel="rbf").set_output(transform="pandas").fit(frame)
    model.set_params(gamma=7.0).save(str(path))
    loaded = kpca.load(path)
    assert list(loaded.feature_names_in_) == list(frame.columns)
    assert (loaded.gamma, loaded.gamma_) == (7, 0.25)
    assert loaded.transform(frame).equals(model.transform(frame))


@pytest.mark.parametrize(
    "file", sorted(FIXTURES.glob("v*/*.bin")), ids=lambda file: f"{file.parent.name}/{file.stem}"
)
def test_released_files_give_their_recorded_output(file):
    model = kpca.load(file)
    rows = np.loadtxt(file.with_suffix(".input.txt"))
    if hasattr(model, "feature_names_in_"):
        rows = pd.DataFrame(rows, columns=["a", "b", "c", "d"])
    found = []
    # A method that stops working leaves too few columns.
    for method in ("transform", "hotelling_t2", "reconstruction_error", "denoise"):
        with suppress(AttributeError, ValueError):
            found.append(getattr(model, method)(rows))
    expected = np.loadtxt(file.with_suffix(".output.txt"))
    assert_allclose(np.column_stack(found), expected, atol=1e-4 if "float32" in file.stem else 1e-9)


def test_a_cut_or_changed_file_is_refused(path):
    KernelPCA(2, kernel="rbf").fit(X[:8]).save(path)
    whole = path.read_bytes()
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(ModelFileError):
                kpca.load(path)


def test_the_refusal_says_why(path):
    KernelPCA(2).fit(X).save(path)
    whole = path.read_bytes()
    for contents, reason in [
        (b"x,y\n1,2\n" * 9, "not a kpca model"),
        (whole[:8] + b"\3" + whole[9:], "newer"),
        (whole[:-1], "cut short"),
        (whole + b"\0", "damaged"),
    ]:
        path.write_bytes(contents)
        with pytest.raises(ModelFileError, match=reason):
            kpca.load(path)


def test_io_errors_keep_their_type(tmp_path):
    model, missing = KernelPCA(2).fit(X), tmp_path / "missing" / "model.bin"
    for call in (kpca.load, model.save):
        with pytest.raises(FileNotFoundError):
            call(missing)
    with pytest.raises(IsADirectoryError):
        model.save(tmp_path)


def test_a_callable_kernel_is_refused(path):
    with pytest.raises(ValueError, match="pickle"):
        KernelPCA(2, kernel=np.dot).fit(X).save(path)
    assert not path.exists()


@posix_only
def test_saving_follows_a_link_and_keeps_permissions(path):
    path.touch(mode=0o600)
    link = path.with_name("latest.bin")
    link.symlink_to(path)
    KernelPCA(2).fit(X).save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert kpca.load(path).n_components == 2


@posix_only
@pytest.mark.parametrize(("handler", "outcome"), [("SIG_IGN", errno.EFBIG), ("SIG_DFL", "killed")])
def test_a_save_that_fails_or_dies_half_way_leaves_the_earlier_file(path, handler, outcome):
    KernelPCA(2).fit(X).save(path)
    earlier = path.read_bytes()
    # A file size limit stops the write like a full disk, or kills the writer at that byte.
    program = f"""
import resource, signal, sys, numpy, kpca
model = kpca.KernelPCA(2).fit(numpy.random.default_rng(0).random((5000, 9)))
signal.signal(signal.SIGXFSZ, signal.{handler})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
try:
    model.save(sys.argv[1])
except OSError as error:
    sys.exit(error.errno)
"""
    code = subprocess.run([sys.executable, "-c", program, path]).returncode
    assert code == (-signal.SIGXFSZ if outcome == "killed" else outcome)
    assert path.read_bytes() == earlier
    assert outcome == "killed" or list(path.parent.iterdir()) == [path]
