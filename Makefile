# Each target creates the environment it needs, in $(ENVS)-demo or $(ENVS)-dev.
# For another Python: make test PYTHON=python3.13 ENVS=.venv313
PYTHON ?= python3
ENVS ?= .venv

DEMO := $(ENVS)-demo
DEV := $(ENVS)-dev

.PHONY: demo test lint

demo: $(DEMO)/installed
	$(DEMO)/bin/fmda demo

test: $(DEV)/installed
	$(DEV)/bin/python tests/precompile.py
	$(DEV)/bin/pytest --numprocesses auto --maxprocesses 4 --dist worksteal -ra --durations 10

lint: $(DEV)/installed
	$(DEV)/bin/ruff check
	$(DEV)/bin/ruff format --check
	$(DEV)/bin/mypy

$(DEV)/installed: EXTRAS := [dev]
$(DEMO)/installed $(DEV)/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --editable '.$(EXTRAS)'
	touch $@
