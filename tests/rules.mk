# The targets that test, lint and measure sbx. A folder of tests/ may add its own in a rules.mk.
.PHONY: check check-slow check-sanitized tests lint lint-format lint-scripts lint-manual lint-python demo

# Options for Criterion, such as TEST_FLAGS="--filter 'files/*'".
TEST_FLAGS =

test_objects = $(patsubst %.c,$(BUILD)/%.o,$(wildcard $1))
TEST_OBJECTS = $(call test_objects,tests/support/*.c tests/unit/*.c tests/behaviour/*.c)
# Small programs that tests run inside a sandbox. No sanitizer: they are the load, not the subject.
TEST_PROGRAMS = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/programs/*.c))

$(TEST_OBJECTS): LANGUAGE += -Itests
$(call versioned,$(TEST_OBJECTS:$(BUILD)/%.o=%.c)): Makefile

$(BUILD)/tests/run: $(TEST_OBJECTS) $(filter-out %/src/cmd/main.o,$(OBJECTS))
	$(if $(TEST_LIBS),,$(error Criterion is missing; run ./configure --install-deps))
	$(call show,LD)$(CC) $(SANITIZE) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) $(TEST_LIBS)

$(BUILD)/tests/programs/%: tests/programs/%.c
	@mkdir -p $(@D)
	$(call show,CC)$(CC) $(LANGUAGE) $(WARNINGS) -O2 -pthread -o $@ $<

tests: $(BUILD)/sbx $(BUILD)/tests/run $(TEST_PROGRAMS)

check: tests
	@sh tests/run.sh $(BUILD) $(or $(TEST_FLAGS),--filter '!(slow_*)')

# The suites named slow_*, which need large programs or take minutes.
check-slow: tests
	@TEST_SLOWDOWN=$${TEST_SLOWDOWN:-5} sh tests/run.sh $(BUILD) --filter 'slow_*'

# By default, all but the suites whose time goes into compilers, other people's clients and repetition.
UNSANITIZED = slow_*|programs/*|clients/*|compat_callers/*|conformance/*|load/*|limits/*|faults/*
UNSANITIZED := $(UNSANITIZED)|examples/*|differential/*|machines/*|judge/*|verdicts/!(c_*)
UNSANITIZED := $(UNSANITIZED)|batch_isolation/submissions_*|dependencies/*npm*
SANITIZED = !($(UNSANITIZED))

check-sanitized:
	./configure --enable-sanitizers --build-dir=$(BUILD)/sanitized CFLAGS='-O0 -g1'
	$(MAKE) BUILD=$(BUILD)/sanitized check TEST_FLAGS="--filter '$(SANITIZED)'"

demo: $(BUILD)/sbx
	@sh tests/demo.sh $(BUILD)/sbx

ALL_C = $(shell find src tests -name '*.[ch]')
TIDY = $(patsubst %,$(BUILD)/lint/%.tidy,$(filter-out $(FOREIGN),$(filter %.c,$(ALL_C))))
STRICT = $(foreach cc,gcc clang,$(SOURCES:%=$(BUILD)/lint/%.$(cc)))
HEADERS = $(filter %.h,$(ALL_C))

lint: lint-format lint-scripts lint-manual lint-python $(TIDY) $(STRICT)

lint-format:
	clang-format --dry-run -Werror $(ALL_C)

lint-scripts:
	shellcheck configure .ci/run $(shell find src tests .ci -name '*.sh')

lint-manual:
	mandoc -Tlint -Wwarning $(PAGES)

# mypy before 1.7 has to be told to accept Unpack, which types the package's keyword arguments.
lint-python:
	flake8 --max-line-length=100 --extend-exclude=build src tests
	mypy --strict --cache-dir=$(BUILD)/lint/mypy --enable-incomplete-feature=Unpack \
		$(shell find src -name build -prune -o -name '*.py' -print)

# How far the analyzer follows each function. `make lint TIDY_EFFORT=` goes nine times as far.
TIDY_EFFORT = -Xclang -analyzer-config -Xclang max-nodes=25000

$(BUILD)/lint/%.tidy: % .clang-tidy $(HEADERS) | $(GENERATED)
	@mkdir -p $(@D)
	$(call show,TIDY)clang-tidy --quiet $< -- $(LANGUAGE) $(LIB_CFLAGS) -Itests $(TIDY_EFFORT) 2>$@ || { cat $@; false; }

# gcc finds some faults only as it optimizes; clang finds all of its own before that.
STRICT_clang = -Xclang -disable-llvm-passes -emit-llvm

define strict_rule
$(BUILD)/lint/%.$1: % $(HEADERS) | $(GENERATED)
	@mkdir -p $$(@D)
	$$(call show,CHECK)$1 $$(LANGUAGE) $$(LIB_CFLAGS) $$(WARNINGS) $$(HARDEN) -O2 -Werror $$(STRICT_$1) -c -o $$@ $$<
endef
$(foreach cc,gcc clang,$(eval $(call strict_rule,$(cc))))

include $(wildcard tests/*/rules.mk)
-include $(TEST_OBJECTS:.o=.d)
