PYTHON ?= python3
ENVS ?= .venvs
export ENVS

BUILD := $(PYTHON) scripts/environments.py
INPUTS := pyproject.toml constraints.txt $(wildcard scripts/constraints-*.txt) scripts/environments.py

.PHONY: help demo test test-embedded test-spark3 test-spark4 test-connect test-airflow test-prefect fresh lint pins clean
.NOTPARALLEL:
.PRECIOUS: $(ENVS)/%/ready

help:  ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "make %-14s %s\n", $$1, $$2 }' Makefile

demo: $(ENVS)/demo/ready  ## Run the example pipeline, with no JVM
	$(ENVS)/demo/bin/sparkforge demo

test: test-embedded test-airflow test-prefect  ## Run every test, then the Spark tests on each JVM set-up
	@if java -version >/dev/null 2>&1; then \
		$(MAKE) --no-print-directory --keep-going test-spark3 test-spark4 test-connect; \
	elif [ "$$CI" = true ]; then \
		echo "The tests on the JVM need Java 17, and CI=true forbids skipping them." >&2; exit 1; \
	else \
		echo "Skipped the tests on the JVM: they need Java 17, and there is no java on the PATH."; \
	fi

test-embedded: $(ENVS)/embedded/ready  ## Run every test on the embedded session
	$(ENVS)/embedded/bin/pytest

test-spark3: $(ENVS)/embedded/ready $(ENVS)/spark3/ready  ## Run the Spark tests on Spark 3.5 and Delta 3.3
	$(ENVS)/spark3/bin/pytest --spark classic -m spark

test-spark4: $(ENVS)/embedded/ready $(ENVS)/spark4/ready  ## Run the Spark tests on Spark 4.3 and Delta 4.5
	$(ENVS)/spark4/bin/pytest --spark classic -m spark

test-connect: $(ENVS)/spark4/ready  ## Run the Spark tests through Spark Connect
	$(ENVS)/spark4/bin/pytest --spark connect -m spark

test-airflow: $(ENVS)/airflow/ready  ## Run compiled DAGs on Airflow
	$(ENVS)/airflow/bin/pytest --orchestrator airflow tests/etlantic/orchestration/test_on_airflow.py

test-prefect: $(ENVS)/prefect/ready  ## Run flows on Prefect
	$(ENVS)/prefect/bin/pytest --orchestrator prefect tests/etlantic/orchestration/test_on_prefect.py

fresh: $(ENVS)/embedded/ready  ## Install into empty environments, and run on a small cluster
	$(ENVS)/embedded/bin/pytest scripts/fresh_machine

lint: $(ENVS)/embedded/ready  ## Check style, types and layers
	$(ENVS)/embedded/bin/ruff check .
	$(ENVS)/embedded/bin/ruff format --check .
	$(ENVS)/embedded/bin/mypy
	$(ENVS)/embedded/bin/lint-imports

pins:  ## Rewrite the constraints files with the newest versions that fit
	$(BUILD) pin

clean:  ## Remove the environments
	rm -rf $(addprefix $(ENVS)/,uv demo embedded spark3 spark4 airflow prefect)

$(ENVS)/%/ready: $(INPUTS)
	$(BUILD) $*
	@touch $@
