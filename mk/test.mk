# Each tests/**/test_*.c is a cmocka program; every other C file directly in tests/support is
# linked into all of them. Programs run from the repository root.
TEST_SOURCES := $(sort $(shell find tests -name 'test_*.c'))
TEST_SUPPORT_SOURCES := $(sort $(wildcard tests/support/*.c))
TEST_SUPPORT := $(TEST_SUPPORT_SOURCES:%.c=$(BUILD)/%.o)
TEST_PROGRAMS := $(TEST_SOURCES:%.c=$(BUILD)/%)
TEST_CACHE := $(abspath $(BUILD)/test-cache)
# Tests start makes and compilers of their own, and keep their builds out of the user's cache.
TEST_ENVIRONMENT = env -u MAKEFLAGS -u MAKELEVEL -u CFLAGS -u BUILD -u HONE_DB \
    HONE_CACHE=$(TEST_CACHE)

# Debian's own Python, which is the one that sees python3-numpy and python3-onnx.
PYTHON ?= /usr/bin/python3
# A make of its own, for after a set-up step: on all cores, unless the caller chose with -j.
PARALLEL = --no-print-directory $(if $(findstring -j,$(MAKEFLAGS)),,-j$(shell nproc))
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

.PHONY: test test-programs check sanitize
test:
	@scripts/setup.sh test
	@$(MAKE) $(PARALLEL) test-programs
	@$(MAKE) --no-print-directory --keep-going check

sanitize:
	@G_SLICE=always-malloc $(MAKE) BUILD=$(BUILD)/sanitize CFLAGS='-O1 -g $(SANITIZERS)' \
	    TEST_CACHE=$(TEST_CACHE) test

test-programs: all $(TEST_PROGRAMS)

# The tests alone, with no set-up. Python cannot load a library that was built with a sanitizer.
check: $(TEST_PROGRAMS:%=%.run) $(if $(findstring -fsanitize,$(CFLAGS)),,check-python)

# `make build/tests/base/test_dtype.run` builds and runs one program.
$(BUILD)/tests/%.run: $(BUILD)/tests/% $(BUILD)/hone FORCE
	$(TEST_ENVIRONMENT) HONE=$(abspath $(BUILD)/hone) PYTHON=$(PYTHON) $<

$(TEST_PROGRAMS): %: %.o $(BUILD)/tests/support.a $(BUILD)/libhone.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka

$(BUILD)/tests/support.a: $(TEST_SUPPORT)
	rm -f $@ && $(AR) rcs $@ $^

-include $(TEST_PROGRAMS:=.d) $(TEST_SUPPORT:.o=.d)
