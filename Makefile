# The everyday commands; CMake does the building. `make help` lists them.

BUILD ?= build
PORT ?= 8080
DATA_DIR ?= data
PREFIX ?= /usr/local
# `make CONSOLE=0` leaves the web console out, and so needs no Node.
CONSOLE ?= 1
CRASH_STATES ?= 10000
KILLS ?= 20
FAULTS ?= 10
POSTGRES_FAULTS ?= 100
# Off here, so that a new compiler's new warning stops nobody's first build. CI turns it on.
WERROR ?= OFF
FUZZ_SECS ?= 600
FUZZ_TARGETS ?= iql frame json http log checkpoint
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

# `make test SANITIZE=address,undefined`, or `=thread`, builds and runs in a directory of its own.
SANITIZE ?=
# 1 switches to the methods for large data at tiny sizes, so that small tests cover them. See src/base/threshold.h.
TINY_THRESHOLDS ?= $(if $(findstring address,$(SANITIZE)),1,0)
comma := ,
OUT := $(BUILD)$(if $(SANITIZE),/$(subst $(comma),-,$(SANITIZE)))
BUILD_TYPE := $(if $(SANITIZE),Debug,Release)

# The system's Python where there is one, since that is the one that the packages serve.
export PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
VENV := .venv/installed
NODE_TOOLS := node_modules/installed
export NATS_SERVER ?= $(abspath $(BUILD))/tools/nats-server
CONSOLE_PACKAGES := console/node_modules/installed
CONSOLE_BUNDLE := console/dist/.built
WITH_CONSOLE := $(filter-out 0,$(CONSOLE))
PYTEST = ENTAIL_BINARY=$(abspath $(OUT))/entail .venv/bin/pytest -q -n $(JOBS) $(PYTEST_ARGS)
CTEST = ctest --test-dir $(OUT) -j $(JOBS) --output-on-failure --no-tests=error $(CTEST_ARGS)
NINJA = ninja -C $(OUT) -j $(JOBS)
C_FILES = $(shell find include src tests bench examples -name '*.[ch]' -o -name '*.cpp')

.DEFAULT_GOAL := entail
.NOTPARALLEL:
.PHONY: cluster-demo cluster-test e2e-cluster bench-cluster
.PHONY: postgres-demo postgres-test e2e-postgres bench-postgres
.PHONY: vc-gate bench-consistency bench-genbi bench-tenants bench-permissions
.PHONY: typescript typescript-package typescript-test
.PHONY: console console-test
.PHONY: install installable package lint-packaging
.PHONY: perf-gate perf-gate-check perf-gate-approve plot-sessions
.PHONY: entail run test c-test python-test e2e-reactive record-transcripts oracle-test cliffs crash-test lint lint-quick lint-tidy format \
	fuzz soak bench-scale bench-expiry bench-ranges bench-import bench-analytics bench-tenants bench-sessions bench-socket bench-recursion bench-vectors bench-interference clean help configure everything test-packages lint-packages

entail: configure ## Build the server, optimized, as build/entail (CONSOLE)
	@$(NINJA) entail

run: configure ## Start the server, play a short example, and keep serving (PORT, DATA_DIR)
	@$(NINJA) entail quickstart
	@exec scripts/run-quickstart "$(OUT)" "$(PORT)" "$(DATA_DIR)" "$(CONSOLE)"

installable: configure ## Build all that is installed: the program, the libraries, the man page and completions
	@$(NINJA) installable

# CMake fails on a list of installed files that an earlier `sudo make install` left.
install: installable ## Install the program and the library (PREFIX, DESTDIR)
	@rm -f $(OUT)/install_manifest.txt
	cmake --install $(OUT) --prefix "$(patsubst ~/%,$(HOME)/%,$(PREFIX))"
	@if [ -z "$(DESTDIR)" ] && [ "$(PREFIX)" = /usr/local ] && [ "$$(id -u)" = 0 ]; then ldconfig; fi

package: installable ## Make a Debian package, as build/entail_*.deb
	@scripts/install-packages package
	@rm -f $(OUT)/install_manifest.txt
	@packaging/debian/build $(OUT) $(OUT)

test: c-test python-test typescript-test $(if $(WITH_CONSOLE),console-test) ## Run all tests

c-test: everything ## Run the C tests (CTEST_ARGS)
	$(CTEST)

python-test: everything $(VENV) $(NATS_SERVER) ## Run the tests that go through a server process (PYTEST_ARGS)
	$(PYTEST)

typescript: $(NODE_TOOLS) ## Check the TypeScript client's types, and build it
	@rm -rf clients/typescript/dist
	node_modules/.bin/tsc -p clients/typescript

typescript-package: typescript ## Pack the TypeScript client as build/entaildb-VERSION.tgz
	@mkdir -p $(BUILD)
	npm pack --silent --pack-destination $(BUILD) ./clients/typescript

typescript-test: test-packages entail typescript $(NATS_SERVER) ## Run the TypeScript client's tests
	ENTAIL_BINARY=$(abspath $(OUT))/entail node --test --test-reporter=spec clients/typescript/test/*.test.js

console: $(CONSOLE_BUNDLE) ## Bundle the web console into console/dist

console-test: test-packages entail typescript $(VENV) ## Run the console's tests in Chromium
	ENTAIL_BINARY=$(abspath $(OUT))/entail node --test --test-reporter=spec console/test/*.test.js

e2e-reactive: entail $(VENV) ## Run the tests in which agents follow deltas
	$(PYTEST) -m reactive

cluster-demo: entail $(VENV) $(NATS_SERVER) ## Start three NATS servers and three nodes, show a failover, and keep serving
	@ENTAIL_BINARY=$(abspath $(OUT))/entail PYTHONPATH=tests exec .venv/bin/python scripts/cluster_demo.py $(DEMO_ARGS)

cluster-test: entail $(VENV) $(NATS_SERVER) ## Run only the cluster's tests
	$(PYTEST) tests/e2e/cluster

e2e-cluster: entail $(VENV) $(NATS_SERVER) ## Inject faults into a cluster under load, and check the history (FAULTS, CLUSTER_ARGS)
	ENTAIL_BINARY=$(abspath $(OUT))/entail PYTHONPATH=tests .venv/bin/python -m cluster_faults --faults $(FAULTS) $(CLUSTER_ARGS)

postgres-demo: test-packages entail $(VENV) ## Start a PostgreSQL, and show an UPDATE withdrawing a permission from a subscriber
	@ENTAIL_BINARY=$(abspath $(OUT))/entail PYTHONPATH=tests exec .venv/bin/python scripts/postgres_demo.py $(DEMO_ARGS)

postgres-test: test-packages entail $(VENV) $(NATS_SERVER) ## Run only the tests of sources
	$(PYTEST) tests/e2e/postgres

e2e-postgres: test-packages entail $(VENV) ## Follow Postgres through DDL and faults, and check each state (POSTGRES_FAULTS, POSTGRES_ARGS)
	ENTAIL_BINARY=$(abspath $(OUT))/entail PYTHONPATH=tests .venv/bin/python -m postgres_faults --faults $(POSTGRES_FAULTS) $(POSTGRES_ARGS)

bench-postgres: test-packages entail $(VENV) ## A source's latency, backlog, first copy and large transaction (POSTGRES_ARGS)
	ENTAIL_BINARY=$(abspath $(OUT))/entail PYTHONPATH=tests .venv/bin/python bench/storage/postgres_source.py $(POSTGRES_ARGS)

vc-gate: entail $(VENV) ## Replay a corpus of conversations through the consistency pack, and score it (VC_ARGS)
	ENTAIL_BINARY=$(abspath $(OUT))/entail PYTHONPATH=tests:clients/python/src .venv/bin/python -m vc_gate --output $(OUT)/vc-gate $(VC_ARGS)

record-transcripts: entail $(VENV) ## Write the replies in tests/transcripts again (TRANSCRIPTS)
	ENTAIL_BINARY=$(abspath $(OUT))/entail PYTHONPATH=tests .venv/bin/python -m kit.transcript $(TRANSCRIPTS)

oracle-test: configure ## Compare the engine with a naive evaluator over many histories (ORACLE_ARGS)
	@$(NINJA) oracle
	$(OUT)/tests/oracle/oracle $(or $(ORACLE_ARGS),--jobs $(JOBS) tests/oracle/histories tests/transcripts)

cliffs: configure ## Search for rules, queries and writes that cost far more than they should (CLIFF_ARGS)
	@$(NINJA) cliffs
	$(OUT)/tests/cliffs/cliffs $(CLIFF_ARGS)

crash-test: everything $(VENV) ## Fail, tear and kill the log's writes, and check what recovers (CRASH_STATES, KILLS)
	$(CTEST) -R '^(crash|log_)'
	$(OUT)/tests/crash/crash --deep --states $(CRASH_STATES)
	KILLS=$(KILLS) $(PYTEST) tests/e2e/test_kill.py tests/e2e/test_machine.py

fuzz: ## Fuzz the parsers under ASan and UBSan (FUZZ_SECS, FUZZ_TARGETS)
	@scripts/install-packages build fuzz
	@CC=$${CC:-clang} CXX=$${CXX:-clang++} cmake -S . -B $(BUILD)/fuzz -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Debug \
		-DCMAKE_C_FLAGS=-O1 -DENTAIL_SANITIZE=address,undefined,fuzzer-no-link \
		-DENTAIL_TINY_THRESHOLDS=ON -DENTAIL_WERROR=OFF >/dev/null
	@ninja -C $(BUILD)/fuzz -j $(JOBS) $(addprefix fuzz-,$(FUZZ_TARGETS))
	tests/fuzz/run $(BUILD)/fuzz $(FUZZ_SECS) $(FUZZ_TARGETS)

bench-scale: entail $(VENV) ## Memory, load and restart at 1 M and 10 M facts, and a checkpoint's cost (SCALE_ARGS)
	ENTAIL_BINARY=$(abspath $(OUT))/entail PYTHONPATH=tests .venv/bin/python bench/storage/scale.py $(SCALE_ARGS)

bench-expiry: entail $(VENV) ## Idle CPU and a delta's lateness with 1 M pending expiries (EXPIRY_ARGS)
	ENTAIL_BINARY=$(abspath $(OUT))/entail PYTHONPATH=tests .venv/bin/python bench/storage/expiry.py $(EXPIRY_ARGS)

bench-ranges: entail $(VENV) ## Queries by range, prefix and order on 1 M rows, and deltas on the clock (RANGES_ARGS)
	ENTAIL_BINARY=$(abspath $(OUT))/entail PYTHONPATH=tests .venv/bin/python bench/storage/ranges.py $(RANGES_ARGS)

bench-alter: entail $(VENV) ## Add a column to 1 M rows under 100 subscribers (ALTER_ARGS)
	ENTAIL_BINARY=$(abspath $(OUT))/entail PYTHONPATH=tests .venv/bin/python bench/storage/alter.py $(ALTER_ARGS)

bench-import: test-packages entail $(VENV) ## Import 10 M rows of CSV beside the sqlite3 shell (IMPORT_ARGS)
	ENTAIL_BINARY=$(abspath $(OUT))/entail PYTHONPATH=tests .venv/bin/python bench/storage/csv_import.py $(IMPORT_ARGS)

soak: entail $(VENV) ## Churn for twenty minutes, and check that memory and disk do not grow (SOAK_ARGS)
	ENTAIL_BINARY=$(abspath $(OUT))/entail PYTHONPATH=tests .venv/bin/python bench/storage/soak.py $(SOAK_ARGS)

bench-consistency: entail $(VENV) ## One more claim's cost with the gate's whole corpus loaded, and with a tenth (VC_ARGS)
	ENTAIL_BINARY=$(abspath $(OUT))/entail PYTHONPATH=tests:clients/python/src .venv/bin/python -m vc_gate --cost $(VC_ARGS)

bench-tenants: entail $(VENV) ## The deltas of quiet tenants while one tenant does its worst (TENANTS_ARGS)
	ENTAIL_BINARY=$(abspath $(OUT))/entail PYTHONPATH=tests:bench:bench/storage .venv/bin/python -m tenants $(TENANTS_ARGS)

bench-analytics: entail $(VENV) ## Analytic queries over wide tables, beside DuckDB (ANALYTICS_ARGS)
	ENTAIL_BINARY=$(abspath $(OUT))/entail PYTHONPATH=tests:bench:bench/storage:bench/peers .venv/bin/python -m analytics $(ANALYTICS_ARGS)

bench-permissions: entail $(VENV) ## Permission checks, lists and revocations, beside OpenFGA (PERMISSIONS_ARGS)
	ENTAIL_BINARY=$(abspath $(OUT))/entail PYTHONPATH=tests:bench:bench/storage .venv/bin/python -m permissions $(PERMISSIONS_ARGS)

bench-genbi: entail $(VENV) ## Business questions under change, checked against SQLite (GENBI_ARGS, GENBI_TRUST_DIR)
	ENTAIL_BINARY=$(abspath $(OUT))/entail PYTHONPATH=tests:bench .venv/bin/python -m genbi $(GENBI_ARGS)

bench-sessions: configure ## Write-to-delta latency and CPU among many sessions (SESSIONS_ARGS)
	@$(NINJA) bench-sessions
	$(OUT)/bench-sessions $(SESSIONS_ARGS)

bench-cluster: configure $(VENV) $(NATS_SERVER) ## The same through a follower, beside one server (CLUSTER_ARGS)
	@$(NINJA) bench-sessions
	ENTAIL_BINARY=$(abspath $(OUT))/entail PYTHONPATH=tests .venv/bin/python bench/cluster/sessions.py $(OUT)/bench-sessions $(CLUSTER_ARGS)

bench-socket: test-packages configure ## Queries, inserts and updates beside a ping, a bare sync and SQLite (SOCKET_ARGS)
	@$(NINJA) bench-socket
	$(OUT)/bench-socket $(SOCKET_ARGS)

bench-peers: test-packages configure ## Compare with Differential Dataflow, DuckDB and SQLite (PEERS_ARGS)
	@$(NINJA) bench-peers
	$(PYTHON) bench/peers/compare.py --entail $(OUT)/bench-peers --tools $(BUILD)/peers --output $(BUILD)/peers $(PEERS_ARGS)

bench-recursion: configure ## The cost of changing and asking a large closure (RECURSION_ARGS)
	@$(NINJA) bench-recursion
	$(OUT)/bench-recursion $(RECURSION_ARGS)

bench-vectors: test-packages configure ## The nearest-neighbour index beside hnswlib (VECTORS_ARGS)
	@$(NINJA) bench-vectors
	$(OUT)/bench-vectors $(VECTORS_ARGS)

bench-interference: configure ## A small view's latency beside the worst neighbours (INTERFERENCE_ARGS)
	@$(NINJA) bench-interference
	$(OUT)/bench-interference $(INTERFERENCE_ARGS)

plot-sessions: configure ## Run bench-sessions at several sizes, and draw docs/sessions.svg (PLOT_ARGS)
	@$(NINJA) bench-sessions
	$(PYTHON) scripts/plot_sessions.py --bench $(OUT)/bench-sessions --log $(OUT)/sessions.log $(PLOT_ARGS)

perf-gate: test-packages configure ## Judge the working tree's speed against the approved baseline (GATE_ARGS)
	@scripts/perf-gate --build $(OUT) $(GATE_ARGS)

perf-gate-check: test-packages configure ## Show that the gate fails a planted slowdown, and not a build against itself
	@scripts/perf-gate self-check --build $(OUT) $(GATE_ARGS)

perf-gate-approve: test-packages configure ## Make HEAD the gate's baseline
	@scripts/perf-gate approve --build $(OUT) $(GATE_ARGS)

lint: lint-quick lint-tidy ## Check format, types and the direction of includes, and run the linters

lint-quick: lint-packages $(VENV) $(NODE_TOOLS) $(CONSOLE_PACKAGES)
	@clang-format --dry-run --Werror $(C_FILES)
	@! command -v gofmt >/dev/null || ! gofmt -l bench | grep .
	.venv/bin/ruff format --check .
	.venv/bin/ruff check .
	.venv/bin/mypy
	node_modules/.bin/eslint --max-warnings 0 .
	node_modules/.bin/prettier --log-level warn --check 'clients/typescript/{src,test,example}/**/*.{ts,js}'
	node_modules/.bin/tsc -p console
	node_modules/.bin/prettier --log-level warn --check 'console/**/*.{ts,tsx,js,css}'
	.venv/bin/python scripts/check_includes.py

lint-tidy: lint-packages
	@cmake -S . -B $(BUILD)/lint -G Ninja -DCMAKE_BUILD_TYPE=Debug --log-level=WARNING >/dev/null
	@echo clang-tidy
	@printf '%s\n' $(filter-out %.h,$(C_FILES)) | \
		xargs -n 4 -P $(JOBS) clang-tidy --quiet --extra-arg=-fno-caret-diagnostics -p $(BUILD)/lint

lint-packaging: ## Lint the Dockerfile, the workflow, the unit and the package's scripts; see docs/install.md
	hadolint Dockerfile
	actionlint
	shellcheck packaging/describe-commands $(addprefix packaging/debian/,build postinst prerm postrm)
	systemd-analyze security --offline=true --threshold=20 --no-pager packaging/debian/entail.service

format: lint-packages $(VENV) ## Format all C and Python
	@clang-format -i $(C_FILES)
	.venv/bin/ruff format .

clean: ## Remove what was built; data stays
	rm -rf $(BUILD) .venv node_modules console/node_modules console/dist

help:
	@sed -n 's/^\([a-z0-9-]*\):.* ## /\1|/p' Makefile | awk -F'|' '{ printf "make %-20s %s\n", $$1, $$2 }'

configure: $(if $(WITH_CONSOLE),$(CONSOLE_BUNDLE))
	@scripts/install-packages build
	@cmake -S . -B $(OUT) -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=$(BUILD_TYPE) \
		-DENTAIL_SANITIZE=$(SANITIZE) -DENTAIL_TINY_THRESHOLDS=$(TINY_THRESHOLDS) -DENTAIL_WERROR=$(WERROR) \
		-DENTAIL_CONSOLE=$(if $(WITH_CONSOLE),ON,OFF) >/dev/null

everything: test-packages configure
	@$(NINJA)

test-packages:
	@scripts/install-packages build test

lint-packages:
	@scripts/install-packages build test lint

$(VENV): requirements-dev.txt | test-packages
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --disable-pip-version-check -r requirements-dev.txt
	@touch $@

$(NODE_TOOLS): package-lock.json
	@scripts/install-packages node
	npm ci --no-audit --no-fund --loglevel=error
	@touch $@

$(NATS_SERVER):
	@scripts/get-nats-server $@

$(CONSOLE_PACKAGES): console/package-lock.json
	@scripts/install-packages node || { echo "To build with no web console and no Node: make CONSOLE=0" >&2; exit 1; }
	cd console && npm ci --prefer-offline --no-audit --no-fund --loglevel=error
	@touch $@

# The folders are listed too, so that a file that is gone counts as a change.
$(CONSOLE_BUNDLE): $(CONSOLE_PACKAGES) README.md $(addprefix console/,build.js manual.js index.html icon.svg) \
		$(shell find console/src clients/typescript/src docs ! -name '* *' ! -name '.*')
	node console/build.js
	@touch $@
