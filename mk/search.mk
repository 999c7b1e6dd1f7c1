# Benchmarks of the search and of users' kernels; docs/search.md and docs/kernels.md explain them.
SEEDS ?= 30
KERNEL_TUNER_PYTHON := build/venv/kernel_tuner/bin/python
TUNERS_PYTHON := build/venv/tuners/bin/python

.PHONY: bench-search bench-kernels
bench-search: $(BUILD)/hone $(TUNERS_PYTHON)
	@test -n '$(SPACES)' || { echo 'Usage: make $@ SPACES=folder-of-csv-files' >&2; exit 2; }
	@OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(TUNERS_PYTHON) scripts/bench/search.py \
	    '$(SPACES)' --hone $(BUILD)/hone --seeds $(SEEDS) --output $(BUILD)/bench/search \
	    $(if $(ONLY),--only '$(ONLY)')

bench-kernels: $(BUILD)/hone $(KERNEL_TUNER_PYTHON)
	@$(KERNEL_TUNER_PYTHON) scripts/bench/user_kernels.py --hone $(BUILD)/hone \
	    $(if $(SECONDS),--seconds $(SECONDS))

.PHONY: bench-repeat bench-budget bench-tvm
TVM_PYTHON ?= build/venv/tvm/bin/python
bench-repeat: bench-setup $(BENCH_PYTHON)
	@$(BENCH_PYTHON) scripts/bench/tuning.py repeat $(BENCH_OPTIONS)

bench-budget: bench-setup $(BENCH_PYTHON) $(MODELS)/vit.script.onnx
	@$(BENCH_PYTHON) scripts/bench/tuning.py budget --model $(MODELS)/resnet50.dynamo.onnx \
	    $(BENCH_OPTIONS)

bench-tvm: bench-setup $(TVM_PYTHON)
	@$(TVM_PYTHON) scripts/bench/tuning.py tvm $(BENCH_OPTIONS)

# This TVM crashes with a later FFI package.
build/venv/tvm/bin/python: FORCE | bench-setup
	@scripts/venv.sh tvm apache-tvm==0.27.0.post1 apache-tvm-ffi==0.1.14.post0 xgboost \
	    cloudpickle psutil tornado scipy pytest

$(KERNEL_TUNER_PYTHON): FORCE
	@scripts/venv.sh kernel_tuner kernel-tuner==1.5.0 matplotlib

# Optuna's GP sampler needs PyTorch, whose gigabytes are borrowed from the environment that has it.
# With SQLAlchemy 2, OpenTuner fails to notice repeated settings and measures them again.
$(TUNERS_PYTHON): FORCE build/venv/torch/bin/python
	@scripts/venv.sh tuners kernel-tuner==1.5.0 optuna==5.1.0 opentuner==0.8.8 greenlet \
	    sqlalchemy==1.4.54 alembic==1.16.5 matplotlib
	@realpath build/venv/torch/lib/*/site-packages \
	    >"$$(echo build/venv/tuners/lib/*/site-packages)/torch.pth"

$(addprefix examples/,transpose.c.tidy stencil.c.tidy spmv.c.tidy): TIDY_FLAGS := -Wno-unknown-pragmas
