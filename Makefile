PYTHON ?= python3
BIN = .venv/bin
INSTALL = $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

# Without cached bytecode, each of the many child processes would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint chaos bench

run: .venv/.run  ## the service, with the terminal chat
	@$(BIN)/cronbeat init --yes
	@$(BIN)/cronbeat serve

test: .venv/.test
	$(BIN)/pytest --numprocesses 4 --dist worksteal $(ARGS)

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

chaos: .venv/.test  ## kill and freeze processes in mid-batch, then check that nothing was lost
	$(BIN)/python -m tests.chaos $(ARGS)

bench: .venv/.bench  ## speed, as ratios to peers in the same run
	$(BIN)/python -m bench $(ARGS)

EXTRAS.test = [mcp,postgres,test]
EXTRAS.lint = [mcp,postgres,lint]
EXTRAS.bench = [postgres,bench]
# The tests import few of the libraries' modules, and compiling all is a quarter of the install.
FLAGS.test = --no-compile

.venv/.%: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "cronbeat needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(INSTALL) '.$(EXTRAS.$*)' $(FLAGS.$*)
	@touch $@
