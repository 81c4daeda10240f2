# Every target sets itself up: it needs only Python 3.11 or later, and make.
PYTHON ?= python3
UV := .tools/bin/uv
RUN := $(UV) run --locked

.PHONY: demo test lint

demo: $(UV)
	$(RUN) --no-dev tutelage demo

test: $(UV)
	$(RUN) pytest -n auto --maxprocesses 4

lint: $(UV)
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet uv
