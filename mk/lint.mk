# `make lint` runs every static check; `make format` mends what the formatters would report.
SOURCE_FOLDERS := $(wildcard api base cli compiler db examples include ir measure python report \
    schedules scripts tests tuner)
sources = $(sort $(shell find $(SOURCE_FOLDERS) -name '$(1)'))
# Kernels compile only with a workload's constants, so lint-kernels checks them.
TIDY_SOURCES = $(filter-out schedules/kernels/% $(TIDY_EXCLUDED),$(call sources,*.c))
LINTERS ?= build/venv/lint/bin

.PHONY: lint lint-all lint-format lint-layers lint-tidy lint-warnings lint-shell lint-python \
    lint-kernels format
lint:
	@scripts/setup.sh lint
	@$(MAKE) $(PARALLEL) --keep-going lint-all

lint-all: lint-format lint-layers lint-shell lint-python lint-warnings lint-tidy lint-kernels

lint-format:
	@clang-format --dry-run --Werror $(call sources,*.[ch])

# A folder includes only itself and those after it, and the compiler only plans from the records.
LAYERS := cli api report tuner compiler measure db schedules ir base
lint-layers:
	@above=tests; for layer in $(wildcard $(LAYERS)); do \
	    ! grep -rnE "^#include \"($$above)/" $$layer || exit 1; above="$$above|$$layer"; done
	@! grep -rnE '^#include "(db/|compiler/plan/(records|raced))' compiler \
	    --exclude='records.[ch]' --exclude='raced.[ch]'

# The command is built here first, so that two makes never build it at once.
lint-tidy: $(BUILD)/hone
	@$(MAKE) --no-print-directory $(TIDY_SOURCES:%=%.tidy)

# `make base/npy.c.tidy` checks one file. clang-tidy's count of hidden warnings is only noise.
%.c.tidy: %.c FORCE | generated-headers
	@said=$$(clang-tidy --quiet $< -- $(HONE_CFLAGS) -fopenmp $(TIDY_FLAGS) 2>&1) || \
	    { echo "$$said"; exit 1; }

lint-warnings:
	@$(MAKE) --silent BUILD=$(BUILD)/warnings CFLAGS='-O2 -Werror' test-programs

lint-shell:
	shellcheck .ci/run $(call sources,*.sh)

# The package has a run of its own, for the oldest Python that it supports. Its links into
# compiler/runtime are checked there a second time, under the names that they have in the package.
lint-python: $(LINTERS)/ruff
	$(LINTERS)/ruff format --check $(SOURCE_FOLDERS)
	$(LINTERS)/ruff check $(SOURCE_FOLDERS)
	$(LINTERS)/mypy $(filter-out python/hone/% tests/%,$(call sources,*.py))
	$(LINTERS)/mypy --python-version 3.10 --package hone

format: $(LINTERS)/ruff
	clang-format -i $(call sources,*.[ch])
	$(LINTERS)/ruff format $(SOURCE_FOLDERS)

build/venv/lint/bin/ruff: FORCE
	@scripts/venv.sh lint ruff==0.17.8 mypy==2.5.0 numpy==2.4.6

# The C example includes a generated header.
examples/classify.c.tidy: TIDY_FLAGS := -I$(BUILD)/lint-model
examples/classify.c.tidy: $(BUILD)/lint-model/model.h
$(BUILD)/lint-model/model.h: $(BUILD)/hone
	@$< compile 'dense m=1 n=1 k=1' --db $(@D).db -o $(@D) >/dev/null
