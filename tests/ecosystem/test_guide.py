"""The examples that `make test` leaves out."""

import pytest
from pages import ROOT, run_blocks


# MLflow warns about its own type hints and dependencies as it is imported.
@pytest.mark.filterwarnings("ignore:(?s).*Any type hint", "ignore:The opentelemetry")
def test_the_shipping_guide_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run_blocks(ROOT / "docs" / "shipping.md", capsys, with_ecosystem=True)
    assert "kpca @ " in (tmp_path / "served" / "requirements.txt").read_text()
