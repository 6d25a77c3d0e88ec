# Builds sbx for the systems that the tests cannot run on.
.PHONY: check-cross

check-cross:
	+MAKE='$(MAKE)' sh tests/cross/run.sh $(BUILD)/cross

# Made by run.sh, in the build directory for aarch64.
$(BUILD)/tests/cross/filters: $(BUILD)/tests/cross/filters_linux.o \
		$(filter $(BUILD)/src/seccomp/% $(BUILD)/src/base/%,$(OBJECTS))
	$(CC) $(CFLAGS) $(LINK_$(OS)) $(LDFLAGS) -o $@ $^ $(LIBS)
