# `make` builds build/hone and libhone, and installs nothing. The other targets are in mk/.
VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
MAKEFLAGS += --no-builtin-rules

PACKAGES := glib-2.0 gio-unix-2.0 jansson sqlite3 hwloc xgboost libzip zlib libprotobuf-c libnats \
    libcrypto libxxhash
# Expanded on first use, so that a set-up step earlier in the same run can install the packages.
PACKAGE_CFLAGS = $(eval PACKAGE_CFLAGS := $$(patsubst -I%,-isystem %,$$(shell \
    pkg-config --cflags $(PACKAGES))))$(PACKAGE_CFLAGS)
# libcsv has no pkg-config file.
LIBS = $(shell pkg-config --libs $(PACKAGES)) -lcsv -lm -ldl
HONE_CFLAGS = -std=c11 -D_GNU_SOURCE -DHONE_VERSION='"$(VERSION)"' -Wall -Wextra -fPIC \
    -fvisibility=hidden -I. -Iinclude -isystem $(BUILD)/generated $(PACKAGE_CFLAGS)

# These folders hold source that hone carries as text and builds on the user's machine.
EMBEDDED_FOLDERS := base/runtime schedules/kernels measure/runner compiler/runtime
EMBEDDED := $(sort $(wildcard $(addsuffix /*.*,$(EMBEDDED_FOLDERS)))) report/page.css
LIBRARY_SOURCES := $(filter-out $(EMBEDDED),$(sort $(shell \
    find $(wildcard base ir schedules db measure compiler tuner report api) -name '*.c')))
CLI_SOURCES := $(sort $(wildcard cli/*.c))
LIBRARY_OBJECTS := $(LIBRARY_SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/generated/embedded.o
CLI_OBJECTS := $(CLI_SOURCES:%.c=$(BUILD)/%.o)

.DELETE_ON_ERROR:
.PHONY: all clean setup dependencies generated-headers FORCE
all: $(BUILD)/hone $(BUILD)/libhone.so

# A fragment may add to LIBRARY_OBJECTS and GENERATED_HEADERS.
include $(sort $(wildcard mk/*.mk))

setup:
	@scripts/setup.sh

dependencies:
	@pkg-config --exists --print-errors $(PACKAGES) && \
	    echo | $(CC) $(CPPFLAGS) -E -include csv.h - >/dev/null && \
	    protoc-c --version >/dev/null && ls $(ONNX_PROTO) >/dev/null || \
	    { echo 'Packages that hone needs are missing: `make setup` installs them.' >&2; exit 1; }

generated-headers: $(GENERATED_HEADERS)
$(GENERATED_HEADERS): | dependencies

$(BUILD)/hone: $(CLI_OBJECTS) $(BUILD)/libhone.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/libhone.a: $(LIBRARY_OBJECTS)
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/libhone.so: $(LIBRARY_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,libhone.so.0 -o $@ $^ $(LIBS)
	ln -sf libhone.so $@.0

$(BUILD)/%.o: %.c | $(GENERATED_HEADERS)
	@mkdir -p $(@D)
	$(CC) $(HONE_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/generated/%.o: $(BUILD)/generated/%.c
	$(CC) $(HONE_CFLAGS) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/generated/embedded.c: scripts/embed.sh $(EMBEDDED) $(wildcard $(EMBEDDED_FOLDERS))
	@mkdir -p $(@D)
	sh scripts/embed.sh $(EMBEDDED) > $@

clean:
	rm -rf $(BUILD)

-include $(LIBRARY_OBJECTS:.o=.d) $(CLI_OBJECTS:.o=.d)
