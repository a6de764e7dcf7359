# The logic is in scripts/, and docs/development.md explains it.
.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: help demo test lint conformance properties python-tests connectors monitoring e2e cluster cluster-down build dist bench bench-latency bench-cluster bench-connectors soak

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "make %-13s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

demo: ## Run a windowed query for 15 seconds, with no cluster or broker
	@scripts/demo

test: lint ## Lint, and run every test that needs no cluster
	@scripts/cargo test --workspace --locked
	@scripts/conformance
	@scripts/properties
	@scripts/python-tests

lint: ## Check the format and lints of Rust, Python, shell and the chart
	@scripts/lint

conformance: ## Compare with Spark's recorded results (CASES='window-*' chooses)
	@scripts/conformance

properties: ## Compare with plain computations on random streams (TESTS= and SEEDS= choose)
	@scripts/properties $${TESTS:+-k "$$TESTS"} $${SEEDS:+--seeds "$$SEEDS"}

python-tests: ## Test processors, functions, sinks and listeners (TESTS= chooses)
	@scripts/python-tests $${TESTS:+-k "$$TESTS"}

connectors: ## Test each connector against its server, on loopback (TESTS= chooses)
	@scripts/connectors $${TESTS:+-k "$$TESTS"}

monitoring: ## Test the live page in Chromium, the alerts, OpenTelemetry and packing (TESTS= chooses)
	@scripts/monitoring $${TESTS:+-k "$$TESTS"}

e2e: ## Test on a throw-away Kubernetes, and then the connectors and monitoring (TESTS='suspend or edit' chooses among the first)
	@$(if $(filter command,$(origin CONTEXT)),RILLWAY_CONTEXT="$$CONTEXT" RILLWAY_HOST_IP="$$HOST_IP" RILLWAY_LOAD="$$LOAD") \
		scripts/e2e $${TESTS:+-k "$$TESTS"}
	@$(if $(TESTS)$(filter command,$(origin CONTEXT)),,scripts/connectors && scripts/monitoring)

cluster: ## Leave that cluster up, with the operator installed
	@scripts/cluster up
	@scripts/cluster hints

cluster-down: ## End the cluster and delete its data
	@scripts/cluster down

build: ## Build the optimised bin/rillway and bin/rillway-operator
	@scripts/build

dist: ## Pack the programs, the chart, a YAML for kubectl and the Python wheel into dist/ (IMAGE= names the image)
	@scripts/dist $${IMAGE:+--image "$$IMAGE"}

bench: ## Measure throughput beside Spark and Flink, or idling, checkpoints and more (ENGINE=, WORKLOAD= and RUNS= choose)
	@scripts/bench $${ENGINE:+--engine "$$ENGINE"} $${WORKLOAD:+--workload "$$WORKLOAD"} $${RUNS:+--runs "$$RUNS"}

bench-latency: ## Time records from Kafka to Kafka, beside a bare loop, Spark and Flink (ENGINE=, WORKLOAD= and RATE= choose)
	@scripts/bench-latency $${ENGINE:+--engine "$$ENGINE"} $${WORKLOAD:+--workload "$$WORKLOAD"} $${RATE:+--rate "$$RATE"}

bench-cluster: ## Measure the gap in a query's output when it is edited or killed, and 1,000 queries at once (WORKLOAD= and RUNS= choose)
	@RILLWAY_PROFILE=release scripts/cluster with python -m bench.cluster $${WORKLOAD:+--workload "$$WORKLOAD"} $${RUNS:+--runs "$$RUNS"}

bench-connectors: ## Measure the Kafka source, the PostgreSQL sink and a folder of 100,000 files (WORKLOAD= and RUNS= choose)
	@scripts/bench-connectors $${WORKLOAD:+--workload "$$WORKLOAD"} $${RUNS:+--runs "$$RUNS"}

soak: ## Try thousands of seeds of faults, build the image, take over from Spark, kill a query 50 times, run 64 executors, try the packages, and check each operator at ten times the input
	@FAULT_SEEDS=10000 scripts/cargo test --release --workspace --locked --test engine faults::
	@OPERATOR_SEEDS=3000 scripts/cargo test --release --workspace --locked --test operator settling::
	@scripts/image-soak
	@scripts/connectors -m spark
	@scripts/kills $${SEED:+--seed "$$SEED"}
	@scripts/wide
	@scripts/monitoring -m otlp
	@scripts/dist-soak
	@scripts/bench --workload scaling $${RUNS:+--runs "$$RUNS"}
