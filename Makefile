# Every target sets itself up: it needs only Python 3.11 or later, and make.
PYTHON ?= python3
UV := .tools/bin/uv
RUN := $(UV) run --locked

.PHONY: demo test test-lowest lint

demo: $(UV)
	$(RUN) --no-dev tutelage demo

test: $(UV)
	$(RUN) pytest -n auto --maxprocesses 4

# The same tests in an environment of their own, at the lowest version of each direct dependency.
test-lowest: $(UV)
	$(UV) venv --quiet --clear .tools/lowest
	$(UV) pip install --quiet --python .tools/lowest --resolution lowest-direct -e '.[dask]' --group dev
	.tools/lowest/bin/pytest -n auto --maxprocesses 4

lint: $(UV)
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet uv
