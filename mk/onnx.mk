# The ONNX reader's protobuf code, ONNX's conformance suite and the fuzzers.
ONNX_PROTO ?= /usr/include/onnx/onnx.proto
LIBRARY_OBJECTS += $(BUILD)/generated/onnx.pb-c.o
GENERATED_HEADERS += $(BUILD)/generated/onnx.pb-c.h

$(BUILD)/generated/onnx.proto: $(ONNX_PROTO) compiler/readers/onnx/newer_fields.sed
	@mkdir -p $(@D)
	sed -f compiler/readers/onnx/newer_fields.sed $< > $@

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: $(BUILD)/generated/%.proto
	protoc-c --proto_path=$(@D) --c_out=$(@D) $<

.SECONDARY: $(BUILD)/generated/onnx.pb-c.c $(BUILD)/generated/onnx.pb-c.h

ONNX_TESTS ?= /usr/share/libonnx-testdata/data/node
# A Python with the current onnx package, whose own cases `make conformance-current` generates.
ONNX_PYTHON ?= build/venv/onnx/bin/python
CONFORMANCE = -B scripts/conformance/main.py --hone $(BUILD)/hone $(CONFORMANCE_FLAGS)

.PHONY: conformance conformance-current differential fixtures fuzz
conformance: $(BUILD)/hone
	$(PYTHON) $(CONFORMANCE) --data $(ONNX_TESTS) --results $(BUILD)/conformance/debian.jsonl

conformance-current: $(BUILD)/hone $(ONNX_PYTHON)
	$(ONNX_PYTHON) $(CONFORMANCE) --results $(BUILD)/conformance/package.jsonl

differential: $(BUILD)/hone $(ONNX_PYTHON)
	$(ONNX_PYTHON) -B scripts/conformance/differential.py --hone $(BUILD)/hone $(DIFFERENTIAL_FLAGS)

fixtures: $(ONNX_PYTHON)
	$(ONNX_PYTHON) -B scripts/conformance/fixtures.py tests/compiler/onnx/fixtures

build/venv/onnx/bin/python: FORCE
	@scripts/venv.sh onnx onnx==1.24.0 onnxruntime==1.32.0

# Each tests/fuzz/fuzz_NAME.c runs for FUZZ_SECONDS, and keeps its corpus and findings in build/fuzz.
FUZZ_SECONDS ?= 60
FUZZ_BYTES := 8192
FUZZERS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))

fuzz:
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/fuzz CC=clang \
	    CFLAGS='-O1 -g -fsanitize=fuzzer-no-link $(SANITIZERS)' $(FUZZERS:%=$(BUILD)/fuzz/%.fuzzed)

$(BUILD)/%.fuzzer: tests/fuzz/fuzz_%.c $(BUILD)/libhone.a
	$(CC) $(HONE_CFLAGS) $(CFLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBS)

$(BUILD)/%.corpus:
	mkdir -p $@

$(BUILD)/formula.corpus:
	mkdir -p $@ && split -l 1 tests/fuzz/formula_seeds.txt $@/seed-

$(BUILD)/onnx.corpus:
	mkdir -p $@ && cp tests/compiler/onnx/fixtures/*.onnx $@
	for case in $(ONNX_TESTS)/*; do cp "$$case/model.onnx" "$@/$${case##*/}"; done

$(BUILD)/%.fuzzed: $(BUILD)/%.fuzzer $(BUILD)/%.corpus
	G_SLICE=always-malloc $^ -max_total_time=$(FUZZ_SECONDS) -max_len=$(FUZZ_BYTES) -timeout=30 \
	    -artifact_prefix=$(BUILD)/$*-

.PRECIOUS: $(BUILD)/%.fuzzer $(BUILD)/%.corpus
