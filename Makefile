PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
NODE_MODULES := tests/node/node_modules/.installed
AGENTS := tests/agents/node_modules/.installed tests/agents/oldest/node_modules/.installed
SCHEMATHESIS := .venv/schemathesis/bin/schemathesis
FRAMEWORKS := tests/frameworks/node_modules/.installed
ENVIRONMENTS := $(patsubst tests/environments/%.txt,.venv/%/.installed,$(wildcard tests/environments/*.txt))
PROGRAMS := $(if $(shell command -v micromamba),.programs/.installed)
export PATH := $(CURDIR)/.programs/bin:$(PATH)

# Or each worker of each run would compile the tests and their libraries again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run programs quick test lint installs crash-campaign cluster-storm corpus benchmark

# The embedded model is installed only once it is needed, and only where no other is chosen.
run: .venv/has-core
	@$(BIN)/python examples/tour.py --part 1
	@$(if $(AGENT)$(filter-out local:%,$(RETINUE_MODEL)),,$(MAKE) --no-print-directory .venv/has-local)
	@$(BIN)/python examples/tour.py --part 2 --agent "$$AGENT" -- "$$QUESTION"

# Without these, the tests that need them are skipped, and named.
programs: $(PROGRAMS) $(SCHEMATHESIS) $(NODE_MODULES) $(AGENTS) $(FRAMEWORKS) $(ENVIRONMENTS) .venv/small-model

# It needs none of those programs.
quick: .venv/has-dev
	$(BIN)/pytest --quick --numprocesses auto -rfE $(PYTEST_FLAGS)

test: .venv/has-dev
	$(BIN)/pytest --numprocesses auto $(PYTEST_FLAGS)

lint: .venv/has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

installs: .venv/has-dev
	$(BIN)/pytest --numprocesses 2 --dist load tests/installs.py $(PYTEST_FLAGS)

crash-campaign: .venv/has-dev
	$(BIN)/pytest tests/services/test_crash_campaign.py --kills 500 --capture no
	$(BIN)/pytest tests/services/tasks/test_kill_campaign.py --task-kills 200 --capture no
	$(BIN)/pytest tests/services/night/test_campaign.py --cap-runs 42 --capture no

cluster-storm: .venv/has-dev $(PROGRAMS)
	$(BIN)/pytest tests/cluster/test_storm.py --storm 300 --capture no

corpus: .venv/has-dev $(NODE_MODULES)
	$(BIN)/python -m tests.codegen.corpus $(CORPUS_FLAGS)

benchmark: .venv/has-dev
	$(BIN)/python -m benchmarks

.programs/.installed: tests/programs.txt
	micromamba create --quiet --yes --prefix $(CURDIR)/.programs --channel conda-forge --file $<
	@touch $@

%/node_modules/.installed: %/package.json | $(PROGRAMS)
	cd $* && npm install --no-package-lock --no-audit --no-fund --loglevel error
	@touch $@

# Apart, since it needs an older jsonschema-rs than Retinue does.
$(SCHEMATHESIS): | $(BIN)/python
	$(PYTHON) -m venv .venv/schemathesis
	$(@D)/python -m pip install --quiet --disable-pip-version-check schemathesis==4.32.5

.venv/%/.installed: tests/environments/%.txt | $(BIN)/python
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

# It holds the model's folder.
.venv/small-model: | .venv/has-dev
	$(BIN)/python -c 'from retinue.models.local.download import locate; \
		print(locate("HuggingFaceTB/SmolLM2-135M-Instruct", lambda _: None))' >$@.new
	@mv $@.new $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Retinue needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/has-core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable . mypy pydantic pytest
	@touch $@

.venv/has-local: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[local]'
	@touch $@

.venv/has-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --no-compile --editable '.[dev,local]'
	@touch $@
