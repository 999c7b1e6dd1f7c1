# Benchmarks of generated schedules; docs/benchmarks.md gives the methods and the variables.
FORMULAS_PYTHON ?= build/venv/formulas/bin/python
example_formulas = $(patsubst %,examples/formulas/%.formula,$(1))
EXAMPLE_FORMULAS := $(sort $(wildcard examples/formulas/*.formula))
TRIAL_FORMULAS = $(or $(FORMULAS),$(call example_formulas,min_plus cost_volume gaussian_blur \
    gemm_f64 permute))
OTHERS ?= $(filter-out $(wildcard $(TRIAL_FORMULAS)),$(EXAMPLE_FORMULAS))

.PHONY: bench-formulas bench-metaschedule bench-trials
bench-formulas: bench-setup $(FORMULAS_PYTHON)
	@$(FORMULAS_PYTHON) scripts/bench/formulas.py \
	    $(or $(FORMULAS),$(EXAMPLE_FORMULAS) examples/contractions.txt) $(BENCH_OPTIONS)

# mk/search.mk, which names TVM's Python, is read later.
TVM_PYTHON ?= build/venv/tvm/bin/python
bench-metaschedule: bench-setup $(TVM_PYTHON)
	@$(TVM_PYTHON) scripts/bench/metaschedule.py \
	    $(or $(FORMULAS),$(call example_formulas,min_plus cost_volume harris)) $(BENCH_OPTIONS) \
	    $(call bench_option,tvm-seconds,TVM_SECONDS) $(call bench_option,step,STEP)

# The default of SEEDS is for replayed tables, where a trial costs nothing.
bench-trials: bench-setup
	@python3 scripts/bench/trials.py $(TRIAL_FORMULAS) --others $(OTHERS) $(BENCH_OPTIONS) \
	    $(call bench_option,cap,CAP) $(if $(filter file,$(origin SEEDS)),,--seeds=$(SEEDS))

build/venv/formulas/bin/python: FORCE | bench-setup
	@scripts/venv.sh formulas numpy==2.4.6 halide==21.0.0 pytblis==0.0.16 threadpoolctl
