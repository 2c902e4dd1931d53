# Needs only Python and Rust. Everything is installed into .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test ecosystem lint race

demo: install-plot
	$(BIN)/python examples/demo.py

test: install-dev
	cargo test
	$(BIN)/pytest -n 2

# Against skops, MLflow, ONNX and PyOD, which are slow to import.
ecosystem: install-dev
	$(BIN)/pytest tests/ecosystem

lint: install-dev
	cargo fmt --check
	cargo clippy --all-targets --features python -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --no-deps
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml kpca._kpca

# DATA names a folder of real data sets; without it, rows are generated.
race: install-dev
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benches/race.py $(if $(DATA),--data $(DATA))

# Builds the package, and installs it with one extra.
install-%: $(BIN)/maturin
	env -u CONDA_PREFIX VIRTUAL_ENV="$(CURDIR)/.venv" $(BIN)/maturin develop --release --extras $*

$(BIN)/maturin:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'maturin>=1.9.4,<2'
