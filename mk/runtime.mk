# In a compiled folder, the runtime lies beside the headers of base/runtime.
compiler/runtime/%.c.tidy tests/compiler/runtime/%.c.tidy: TIDY_FLAGS = -Ibase/runtime
$(BUILD)/tests/compiler/runtime/test_variants.o: CPPFLAGS += -Ibase/runtime
