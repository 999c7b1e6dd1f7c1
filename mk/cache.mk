# Compiled folders in the cache are known by the build of hone that made them.
override LDFLAGS += -Wl,--build-id
