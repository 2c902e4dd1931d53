"""The pictures: what they show, and that nothing in them is lost or hidden."""

import kpca.plot
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from kpca import KernelPCA, KernelPCADetector, NystromKernelPCA, PCoA
from numpy.testing import assert_allclose, assert_array_equal
from oracle import gaussian
from scipy.spatial.distance import pdist
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

X, NEW = gaussian(250, 5) * [3, 2, 1.5, 1, 0.5] + 1, gaussian(30, 5, seed=1)
MODEL = KernelPCA(3, kernel="rbf").fit(X)


@pytest.fixture(autouse=True)
def no_windows():
    plt.switch_backend("Agg")
    yield
    plt.close("all")


def legend_texts(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def look(dots):
    return tuple(dots.get_facecolor()[0]), dots.get_paths()[0].vertices.tobytes()


def test_plots_show_the_models_numbers():
    labels = np.where(X[:, 0] > 1, "high", "low")
    dots = kpca.plot.projection(MODEL, X, labels).collections[0].get_offsets()
    assert_allclose(dots, MODEL.transform(X)[labels == "high", :2])
    assert len(kpca.plot.projection(MODEL, X, X[:, 1]).figure.axes) == 2
    shares, total = kpca.plot.spectrum(MODEL).figure.axes
    assert_allclose([bar.get_height() for bar in shares.patches], MODEL.explained_variance_ratio_)
    assert_allclose(total.lines[0].get_ydata(), np.cumsum(MODEL.explained_variance_ratio_))
    titles = [ax.get_title() for ax in kpca.plot.gamma_grid(MODEL, X, gammas=[0.1, 2]).axes]
    assert titles == ["γ = 0.1", "γ = 2"]


def test_a_pipeline_is_drawn_from_raw_rows():
    pipeline = make_pipeline(StandardScaler(), PCoA(3)).fit(X)
    dots = kpca.plot.projection(pipeline, NEW).collections[0].get_offsets()
    assert_allclose(dots, pipeline.transform(NEW)[:, :2])
    assert len(kpca.plot.spectrum(pipeline).patches) == 3


def test_labels_appear_as_typed():
    names = ["$10-$20", "$5^$", "_other"]
    ax = kpca.plot.projection(MODEL, X, np.resize(names, len(X)))
    kpca.plot.projection(MODEL, NEW, ax=ax, label="_$new^$")
    ax.figure.canvas.draw()
    assert legend_texts(ax) == [*names, "_$new^$"]
    assert not any(text.get_parse_math() for text in ax.get_legend().get_texts())


@pytest.mark.parametrize("values", [["a", None], [1.0, np.nan], [*range(30), np.nan]])
def test_rows_with_a_missing_label_are_drawn(values):
    ax = kpca.plot.projection(MODEL, X, np.resize(values, len(X)))
    assert sum(np.ma.count(dots.get_offsets()) for dots in ax.collections) == 2 * len(X)


@pytest.mark.parametrize("labels", [None, np.arange(250) % 3, (np.arange(250) % 40).astype(str)])
def test_added_rows_look_like_no_earlier_ones(labels):
    ax = kpca.plot.projection(MODEL, X, labels)
    kpca.plot.projection(MODEL, NEW, ax=ax)
    colours, shapes = zip(*map(look, ax.collections), strict=True)
    assert colours[-1] not in colours[:-1]
    assert shapes[-1] not in shapes[:-1]


def test_a_class_keeps_its_colour_in_added_rows():
    ax = kpca.plot.projection(MODEL, X, np.resize(["a", "b"], len(X)))
    kpca.plot.projection(MODEL, NEW, np.resize(["b", "c"], len(NEW)), ax=ax, label="new")
    a, b, new_b, c = map(look, ax.collections[:4])
    assert new_b[0] == b[0]
    assert new_b[1] != b[1]
    assert c[0] not in (a[0], b[0])
    assert legend_texts(ax) == ["a", "b", "c", "new"]


def test_added_numbers_share_the_colour_bar():
    ax = kpca.plot.projection(MODEL, X, X[:, 0])
    kpca.plot.projection(MODEL, NEW[:3], [0, 1, 2], ax=ax)
    assert len(ax.figure.axes) == 2
    assert ax.collections[1].get_clim() == (X[:, 0].min(), X[:, 0].max())


@pytest.mark.parametrize("colour", ["c", "color", "facecolors"])
def test_added_rows_take_the_callers_style(colour):
    ax = kpca.plot.projection(MODEL, X)
    kpca.plot.projection(MODEL, NEW, ax=ax, s=77, lw=2, **{colour: "red"})
    dots = ax.collections[-1]
    assert (look(dots)[0], *dots.get_sizes(), *dots.get_linewidth()) == ((1, 0, 0, 1), 77, 2)


@pytest.mark.parametrize("layout", ["own figure", "constrained", None])
@pytest.mark.parametrize("count", [5, 24])
def test_the_legend_names_each_class_and_hides_no_point(count, layout):
    names = [f"site {index:02}" for index in range(count)]
    ax = None if layout == "own figure" else plt.subplots(layout=layout)[1]
    ax = kpca.plot.projection(MODEL, X, np.resize(names, len(X)), ax=ax)
    ax.figure.canvas.draw()
    assert legend_texts(ax) == names
    assert len(set(map(look, ax.collections))) == count
    box = ax.get_legend().get_window_extent()
    assert not box.overlaps(ax.bbox)
    assert ax.figure.bbox.padded(1).count_contains(box.corners()) == 4


def test_the_rarest_of_many_classes_share_one_entry():
    labels = [f"single {index}" for index in range(50)] + ["usual"] * 200
    ax = kpca.plot.projection(MODEL, X, labels)
    assert legend_texts(ax)[-2:] == ["usual", "11 more"]
    assert sum(len(dots.get_offsets()) for dots in ax.collections) == len(X)


def test_a_long_spectrum_has_no_gaps_and_shows_its_elbow():
    model = KernelPCA(422, kernel="rbf").fit(gaussian(450, 12))
    ax, ratios = kpca.plot.spectrum(model), model.explained_variance_ratio_
    ax.figure.canvas.draw()
    (outline,) = ax.patches
    assert_array_equal(outline.get_data().values, ratios)
    across, up = (ax.transData + ax.transAxes.inverted()).transform((12, ratios[0]))
    assert across > 0.25
    assert up > 0.9


@pytest.mark.parametrize(
    "draw",
    [
        lambda: kpca.plot.gamma_grid(MODEL, X, gammas=[0.1]),
        lambda: kpca.plot.control_chart(KernelPCADetector().fit(X), NEW),
    ],
)
def test_a_figure_that_a_notebook_has_shown_is_not_shown_again(draw, monkeypatch):
    figure = draw()
    figure._repr_mimebundle_(include=None, exclude=None)
    assert plt.get_fignums() == [figure.number]
    monkeypatch.setattr(plt, "get_backend", lambda: "module://matplotlib_inline.backend_inline")
    figure._repr_mimebundle_(include=None, exclude=None)
    assert plt.get_fignums() == []


@pytest.mark.parametrize("model", [KernelPCA(kernel="rbf"), NystromKernelPCA(n_landmarks=3)])
def test_the_grid_warns_only_of_a_gamma_that_the_caller_chose(model):
    rows = gaussian(300, 100)
    figure = kpca.plot.gamma_grid(model, rows)
    assert len(figure.axes) == 6
    largest = float(figure.axes[-1].get_title().split()[-1])
    with pytest.warns(UserWarning, match="components mean little"):
        kpca.plot.gamma_grid(model, rows, gammas=[largest])


def test_an_ordinations_axes_are_principal_coordinates():
    model = PCoA(3, metric="manhattan").fit(X)
    ax, ratios = kpca.plot.projection(model, X, components=(2, 0)), model.explained_variance_ratio_
    assert ax.get_xlabel() == f"principal coordinate 3 ({ratios[2]:.1%})"
    assert kpca.plot.spectrum(model).get_xlabel() == "principal coordinate"


def test_an_ordination_is_drawn_from_condensed_distances():
    model = PCoA(3, metric="precomputed").fit(pdist(X))
    dots = kpca.plot.projection(model, pdist(X)).collections[0].get_offsets()
    assert_allclose(dots, model.embedding_[:, :2], atol=1e-8)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: kpca.plot.projection(MODEL, X, components=(0, 3)), "a model with 3"),
        (lambda: kpca.plot.projection(MODEL, X, [0, 1]), "y has 2 labels"),
        (lambda: kpca.plot.gamma_grid(PCoA(), X), "has no gamma"),
        (lambda: kpca.plot.gamma_grid(MODEL, X, gammas=[]), "gammas is empty"),
    ],
)
def test_a_mistake_is_named(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()


def test_labels_with_the_rows_index_in_another_order_are_refused():
    frame, labels = pd.DataFrame(X), pd.Series(np.arange(250) % 3)
    for plot in (kpca.plot.projection, kpca.plot.gamma_grid):
        with pytest.raises(ValueError, match=r"y\.loc\[X\.index\]"):
            plot(MODEL, frame, labels.sort_values())
    assert legend_texts(kpca.plot.projection(MODEL, frame[::-1], labels[::-1])) == ["0", "1", "2"]


@pytest.mark.parametrize(
    "make",
    [
        lambda values, order: pd.Series(pd.Categorical(values, order, ordered=True)),
        pd.Categorical,
        lambda values, order: pl.Series(values, dtype=pl.Enum(order)),
    ],
    ids=["ordered", "unordered", "polars"],
)
def test_a_legend_has_the_order_of_the_categories(make):
    values = np.array(["high", "low", "mid"])[np.arange(250) % 3]
    ax = kpca.plot.projection(MODEL, X, make(values, ["low", "mid", "unused", "high"]))
    assert legend_texts(ax) == ["low", "mid", "high"]
    assert_allclose(ax.collections[0].get_offsets(), MODEL.transform(X[values == "low"])[:, :2])
