# make bench, or make bench BENCHES=launch. BENCH_SCALE=0.1 in the environment shortens it.
.PHONY: bench bench-programs $(BUILD)/bench/sbx-static

BENCHES = $(filter-out floor%,$(basename $(notdir $(wildcard tests/bench/*.c))))
BENCH_COMPILE = $(CC) $(LANGUAGE) -Itests $(WARNINGS) -Wno-missing-field-initializers -O2 -pthread

$(BUILD)/bench/%: tests/bench/%.c $(wildcard tests/bench/*.h)
	@mkdir -p $(@D)
	$(call show,CC)$(BENCH_COMPILE) -o $@ $< $(BENCH_LIBS)

$(BUILD)/bench/tls: BENCH_LIBS = -lssl -lcrypto

$(BUILD)/bench/floor_landlock: $(GENERATED)

$(BUILD)/bench/floor-static: tests/bench/floor.c
	@mkdir -p $(@D)
	$(call show,CC)$(BENCH_COMPILE) -static-pie -fPIE -o $@ $<

# The same objects, linked as --enable-static does.
$(BUILD)/bench/sbx-static: $(OBJECTS)
	@mkdir -p $(@D)
	-@$(CC) $(CFLAGS) $(filter-out -pie,$(LINK_linux)) -static-pie -o $@ $^ \
		$(filter-out -Wl%,$(LIBS)) 2>/dev/null

bench-programs: $(BUILD)/sbx $(addprefix $(BUILD)/bench/,$(BENCHES) sbx-static \
	floor floor-static floor_landlock)

bench: bench-programs
	@sh tests/bench/run.sh $(BUILD) $(BENCHES)
