# Each NAME.c here is a libFuzzer target. It may have a NAME.dict of words, and a NAME/ of first
# inputs. `make fuzz` is brief and has a fixed seed; `make fuzz FUZZ_SECONDS=600` explores for so
# long with each target, and keeps what it learns for the next long run. `make fuzz-NAME` runs one.
.PHONY: fuzz
FUZZ_CC = clang
FUZZ_BRIEF = -seed=1 -runs=100000 -max_total_time=1
FUZZ_SECONDS =
FUZZ_CFLAGS = -O0 -gline-tables-only

FUZZ_NAMES = $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_OBJECTS = $(patsubst %.c,$(BUILD)/fuzz/%.o,$(filter-out src/cmd/main.c,$(SOURCES)))
# Older versions of clang do not define the macro, and the arena goes by it.
FUZZ_COMPILE = $(FUZZ_CC) $(LANGUAGE) $(LIB_CFLAGS) $(WARNINGS) $(FUZZ_CFLAGS) -D__SANITIZE_ADDRESS__ \
	-fsanitize=address,undefined -fno-sanitize-recover=all

$(BUILD)/fuzz/%.o: %.c $(BUILD)/config.mk | $(GENERATED)
	@mkdir -p $(@D)
	$(call show,CC)$(FUZZ_COMPILE) -fsanitize=fuzzer-no-link -MMD -MP -c -o $@ $<

$(BUILD)/fuzz/sbx.a: $(FUZZ_OBJECTS)
	rm -f $@
	$(call show,AR)$(AR) rcs $@ $^

$(FUZZ_NAMES:%=$(BUILD)/fuzz/%): $(BUILD)/fuzz/%: $(BUILD)/fuzz/tests/fuzz/%.o $(BUILD)/fuzz/sbx.a
	$(call show,LD)$(FUZZ_COMPILE) -fsanitize=fuzzer $(FUZZ_LINK) -o $@ $^ $(LIBS)

$(BUILD)/fuzz/system: FUZZ_LINK = \
	-Wl,--wrap=io_read_file,--wrap=io_read_small,--wrap=fopen,--wrap=statfs,--wrap=process_tree_list

# A small program that names a loader, a library and where to look for that.
fuzz-elf: $(BUILD)/fuzz/elf.seeds
$(BUILD)/fuzz/elf.seeds:
	@mkdir -p $@
	echo 'void _start(void) {}' | $(CC) -x c - -s -pie -fPIE -nostdlib -o $@/small \
		-Wl,--no-as-needed,-rpath,/lib,-z,noseparate-code,-z,norelro -lc

fuzz: $(FUZZ_NAMES:%=fuzz-%)

$(FUZZ_NAMES:%=fuzz-%): fuzz-%: $(BUILD)/fuzz/%
	$(if $(FUZZ_SECONDS),,@rm -rf $<.brief)
	@mkdir -p $<.brief $<.long
	$< -verbosity=0 -print_funcs=0 -print_final_stats=1 -timeout=10 -artifact_prefix=$<. \
		$(addprefix -dict=,$(wildcard tests/fuzz/$*.dict)) \
		$(if $(FUZZ_SECONDS),-max_total_time=$(FUZZ_SECONDS) $<.long,$(FUZZ_BRIEF) \
		$<.brief) $(wildcard tests/fuzz/$*/) $(filter %.seeds,$^) 2>$<.log || { cat $<.log; false; }
	@sed -n 's/^stat::number_of_executed_units: */$*: nothing found; inputs tried: /p' $<.log

-include $(FUZZ_OBJECTS:.o=.d) $(FUZZ_NAMES:%=$(BUILD)/fuzz/tests/fuzz/%.d)
