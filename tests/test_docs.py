"""Every Python example runs. `cargo test` runs the Rust ones."""

import doctest
import re
import runpy

import kpca
import matplotlib.pyplot as plt
import pytest
from pages import ROOT, run_blocks

PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text("utf-8")
]
pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("Agg")
    yield
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_blocks_run_in_order(page, capsys):
    run_blocks(page, capsys)


def test_each_link_leads_to_a_file_and_a_heading():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
                assert anchor in slugs, (page.name, path, anchor)


def test_the_rdkit_block_makes_rows_that_kpca_takes():
    pytest.importorskip("rdkit")
    page, made = (ROOT / "docs" / "molecules.md").read_text("utf-8"), {}
    exec(re.search(r"```py\n(.*?)```", page, re.DOTALL)[1], made)
    for kernel, rows in [("tanimoto", "bits"), ("minmax", "counts")]:
        assert kpca.KernelPCA(kernel=kernel).fit_transform(made[rows]).shape == (3, 2)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("demo", "rings, rbf       1.000"),
        ("denoise_digits", "denoised"),
        ("monitor_process", "after the fault"),
        ("ordinate_counts", "20 of 20 new samples"),
        ("map_molecules", "a new scaffold"),
    ],
)
def test_examples_run(name, expected, capsys):
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    assert expected in capsys.readouterr().out


@pytest.mark.parametrize(
    "cls", [kpca.KernelPCA, kpca.NystromKernelPCA, kpca.KernelPCADetector, kpca.PCoA]
)
def test_docstring_examples_hold(cls):
    test = doctest.DocTestParser().get_doctest(cls.__doc__, {}, cls.__name__, None, None)
    result = doctest.DocTestRunner().run(test)
    assert result.attempted
    assert not result.failed
