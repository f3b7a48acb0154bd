PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint demo-models

run: .venv/installed
	$(BIN)/streamlit run app/main.py

test: .venv/installed-dev
	$(BIN)/pytest -n 2

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Retrains the four models in checkpoints/, with seed 0: about ten minutes on two cores.
demo-models: .venv/installed
	runs=$$(mktemp -d) && for name in demo-baseline demo-mixnorm demo-mefe; do \
		$(BIN)/reid train $$name --out $$runs/$$name && \
		cp $$runs/$$name/model.safetensors checkpoints/$$name.safetensors || exit 1; \
	done && cp $$runs/demo-mefe/pretrain.safetensors checkpoints/demo-source-only.safetensors

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -r requirements.txt
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e ".[dev]"
	touch $@ .venv/installed
