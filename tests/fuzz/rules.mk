# Each NAME.c here is a libFuzzer target. It may have a NAME.dict of words, and a NAME/ of first
# inputs. `make fuzz` is brief and has a fixed seed; `make fuzz FUZZ_SECONDS=600` explores, and
# keeps what it learns for the next long run.
.PHONY: fuzz
FUZZ_CC = clang
FUZZ_RUNS = 100000
FUZZ_SECONDS =

FUZZ_NAMES = $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_OBJECTS = $(patsubst %.c,$(BUILD)/fuzz/%.o,$(filter-out src/main.c,$(SOURCES)))
# Older versions of clang do not define the macro, and the arena goes by it.
FUZZ_COMPILE = $(FUZZ_CC) $(LANGUAGE) $(LIB_CFLAGS) $(WARNINGS) -O1 -g -D__SANITIZE_ADDRESS__ \
	-fsanitize=address,undefined -fno-sanitize-recover=all

$(BUILD)/fuzz/%.o: %.c $(BUILD)/config.mk | $(GENERATED)
	@mkdir -p $(@D)
	$(FUZZ_COMPILE) -fsanitize=fuzzer-no-link -MMD -MP -c -o $@ $<

$(BUILD)/fuzz/sbx.a: $(FUZZ_OBJECTS)
	rm -f $@
	$(AR) rcs $@ $^

$(FUZZ_NAMES:%=$(BUILD)/fuzz/%): $(BUILD)/fuzz/%: $(BUILD)/fuzz/tests/fuzz/%.o $(BUILD)/fuzz/sbx.a
	$(FUZZ_COMPILE) -fsanitize=fuzzer -o $@ $^ $(LIBS)

fuzz: $(FUZZ_NAMES:%=fuzz-%)

$(FUZZ_NAMES:%=fuzz-%): fuzz-%: $(BUILD)/fuzz/%
	$(if $(FUZZ_SECONDS),,@rm -rf $<.brief)
	@mkdir -p $<.brief $<.long
	$< -verbosity=0 -print_funcs=0 -print_final_stats=1 -timeout=10 -artifact_prefix=$<. \
		$(addprefix -dict=,$(wildcard tests/fuzz/$*.dict)) \
		$(if $(FUZZ_SECONDS),-max_total_time=$(FUZZ_SECONDS) $<.long,-seed=1 -runs=$(FUZZ_RUNS) \
		$<.brief) $(wildcard tests/fuzz/$*/) 2>$<.log || { cat $<.log; false; }
	@sed -n 's/^stat::number_of_executed_units: */$*: nothing found; inputs tried: /p' $<.log

-include $(FUZZ_OBJECTS:.o=.d) $(FUZZ_NAMES:%=$(BUILD)/fuzz/tests/fuzz/%.d)
