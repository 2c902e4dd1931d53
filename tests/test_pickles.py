"""Pickles that releases wrote. tools/fixtures.py made them."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

PICKLES = sorted(Path(__file__).parent.glob("fixtures/pickles-*/*.pickle"))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("file", PICKLES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_a_released_pickle_gives_its_recorded_output(file):
    data = file.read_bytes()
    if b"numpy._core" in data and np.lib.NumpyVersion(np.__version__) < "1.26.1":
        pytest.skip("this NumPy cannot read the arrays that NumPy 2 pickled")
    model, queries, results = pickle.loads(data)
    names = getattr(model, "feature_names_in_", None)
    queries = np.array(queries) if names is None else pd.DataFrame(queries, columns=names)
    for copy in (model, pickle.loads(pickle.dumps(model))):
        for method, expected in results.items():
            found = getattr(copy, method)(queries)
            assert_allclose(found, expected, atol=1e-4 if "float32" in file.stem else 1e-9)
    assert results
    if file.stem != "detector":
        assert len(model.eigenvalues_) == model.get_params()["n_components"]
