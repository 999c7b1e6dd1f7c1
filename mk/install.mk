# `make install` and `make uninstall` take PREFIX and DESTDIR; `make deb` packages the same files.
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib

# The shell leaves the tilde of `make install PREFIX=~/x` alone unless it is bash.
absolute = $(shell realpath -ms -- "$$(printf %s '$(1)' | sed "s|^~/|$$HOME/|")")
INSTALLED = DESTDIR='$(DESTDIR)' PREFIX='$(call absolute,$(PREFIX))' \
    LIBDIR='$(call absolute,$(LIBDIR))' BUILD='$(BUILD)' VERSION=$(VERSION) PACKAGES='$(PACKAGES)'

.PHONY: install uninstall deb package demo
install: all
	@$(INSTALLED) scripts/install.sh install

uninstall:
	@$(INSTALLED) scripts/install.sh uninstall

deb:
	@scripts/setup.sh deb
	@$(MAKE) --silent $(PARALLEL) package

package: all
	@$(INSTALLED) scripts/deb.sh

$(patsubst %,$(BUILD)/tests/%.run,api/test_ask_tell examples/test_examples measure/test_affinity): $(BUILD)/libhone.so

demo:
	@scripts/setup.sh demo
	@echo 'Building hone'
	@$(MAKE) --silent $(PARALLEL) $(BUILD)/hone
	@$(PYTHON) -B examples/demo.py --hone $(BUILD)/hone $(BUILD)/demo
