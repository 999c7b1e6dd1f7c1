# The Python package in python/: its tests and its wheel.
PYTEST = -B -m pytest $(PYTEST_FLAGS)

.PHONY: check-python
check-python: all
	$(TEST_ENVIRONMENT) PYTHONPATH=$(abspath python) HONE=$(abspath $(BUILD)/hone) \
	    HONE_LIBRARY=$(abspath $(BUILD)/libhone.so) \
	    $(PYTHON) $(PYTEST) tests/python --ignore tests/python/peers

# Each of these folders holds the package's _native/ and the launcher. In the first, which pip
# builds, libhone uses the system's libraries; in the second it has copies of its own.
LINKED := $(BUILD)/python/linked
BUNDLED := $(BUILD)/python/bundled
WHEEL_OBJECTS := $(BUILD)/scripts/wheel
NATIVE_INPUTS := $(CLI_OBJECTS) $(BUILD)/libhone.a $(WHEEL_OBJECTS)/launcher.o

# The command shares libhone, and takes from the archive only the few helpers that that hides.
define link_native
rm -rf $(@D) && mkdir -p $(@D)/_native
$(CC) $(CFLAGS) $(LDFLAGS) -s -shared -Wl,-soname,libhone.so -o $(@D)/_native/libhone.so \
    $(LIBRARY_OBJECTS) $(1) $(LIBS)
$(CC) $(CFLAGS) $(LDFLAGS) -s -Wl,--as-needed,--disable-new-dtags,-rpath,'$$ORIGIN' \
    -o $(@D)/_native/hone $(CLI_OBJECTS) $(@D)/_native/libhone.so $(BUILD)/libhone.a $(LIBS)
$(CC) $(CFLAGS) $(LDFLAGS) -s -o $@ $(WHEEL_OBJECTS)/launcher.o
endef

.PHONY: python-native
python-native: $(LINKED)/hone

$(LINKED)/hone: $(NATIVE_INPUTS)
	$(call link_native)

WHEEL_TOOLS := build/venv/wheel/bin
WITH_WHEEL_TOOLS = PATH="$$PWD/$(WHEEL_TOOLS):$$PATH"
WHEELS := $(BUILD)/wheel

$(BUNDLED)/hone: $(NATIVE_INPUTS) $(WHEEL_OBJECTS)/isolation.o scripts/wheel/bundle.py | wheel-tools
	$(call link_native,$(WHEEL_OBJECTS)/isolation.o)
	$(WITH_WHEEL_TOOLS) python -B scripts/wheel/bundle.py $(@D)/_native

.PHONY: wheel wheel-file wheel-tools
wheel:
	@scripts/setup.sh wheel
	@$(MAKE) --silent $(PARALLEL) wheel-file

# auditwheel finds nothing left to copy, and gives the wheel the tag that its symbols allow.
wheel-file: $(BUNDLED)/hone
	rm -f $(BUILD)/python/hone-*.whl $(WHEELS)/hone-*.whl
	HONE_BUNDLE=$(abspath $(BUNDLED)) $(WHEEL_TOOLS)/python -B -m hatchling build --target wheel \
	    --directory $(BUILD)/python
	$(WITH_WHEEL_TOOLS) auditwheel repair -z 9 --wheel-dir $(WHEELS) $(BUILD)/python/hone-*.whl
	@echo Built $(WHEELS)/hone-*.whl

wheel-tools:
	@scripts/venv.sh wheel auditwheel==6.8.2 hatchling==1.33.0 patchelf==0.19.3.0

.PHONY: check-wheel check-python-peers
check-wheel: wheel
	@scripts/setup.sh test
	$(TEST_ENVIRONMENT) WHEELS=$(abspath $(WHEELS)) WHEEL_TOOLS=$(abspath $(WHEEL_TOOLS)) \
	    $(PYTHON) $(PYTEST) tests/wheel

# PyTorch is large, so this environment borrows it. The wheel is installed for its entry point.
PYTHON_PEERS := build/venv/python-peers/bin
site_packages = $$($(1) -c 'import site; print(site.getsitepackages()[0])')

check-python-peers: wheel build/venv/torch/bin/python
	@scripts/venv.sh python-peers onnxruntime==1.32.0 pytest
	@echo "$(call site_packages,build/venv/torch/bin/python)" \
	    >"$(call site_packages,$(PYTHON_PEERS)/python)/torch.pth"
	$(PYTHON_PEERS)/python -m pip install --quiet --no-deps --force-reinstall $(WHEELS)/hone-*.whl
	$(TEST_ENVIRONMENT) env -u PYTHONPATH -u HONE_LIBRARY HONE=$(abspath $(PYTHON_PEERS))/hone \
	    $(PYTHON_PEERS)/python $(PYTEST) tests/python/peers
