PYTHON ?= python3
HOST ?= 127.0.0.1
PORT ?= 8000
BIN := .venv/bin
SERVE := $(BIN)/python manage.py serve --host $(HOST) --port $(PORT)
CATALOGUE := core/locale/zh_Hans/LC_MESSAGES/django.po

.PHONY: run run-redis cluster password test test-quick lint messages drills bench fuzz

run: .venv/installed-requirements
	@exec $(SERVE)

run-redis: .venv/installed-requirements
	@exec $(SERVE) --local-redis

cluster: .venv/installed-requirements
	@exec $(SERVE) --local-cluster

password: .venv/installed-requirements
	@$(BIN)/python manage.py reset-password

test: .venv/installed-requirements-dev
	$(BIN)/python -m tests $(ARGS)

test-quick: .venv/installed-requirements-dev
	TEST_QUICK=1 $(BIN)/python -m tests $(ARGS)

lint: .venv/installed-requirements-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

messages: .venv/installed-requirements-dev
	$(BIN)/python manage.py makemessages -l zh_Hans -e py,html --no-wrap --add-location file --no-obsolete -i tests -i build -i data
	$(BIN)/python manage.py compilemessages -l zh_Hans -i '.*' -i build -i data
	@msgattrib --untranslated --no-wrap $(CATALOGUE)
	@msgattrib --only-fuzzy --no-wrap $(CATALOGUE)

drills: .venv/installed-requirements-dev
	$(BIN)/python -m drills $(ARGS)

bench: .venv/installed-requirements-bench
	$(BIN)/python -m benchmarks $(ARGS)

fuzz: .venv/installed-requirements-fuzz
	$(BIN)/python -m fuzz $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Bitsift needs Python 3.11 or later. Name one: make run PYTHON=python3.12")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/installed-%: %.txt requirements.txt pyproject.toml | $(BIN)/python
	@echo "Installing $< into .venv (a minute or two, the first time)"
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check -r $<
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --editable .
	@touch $@
