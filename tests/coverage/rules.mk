# `make coverage` runs the tests against an instrumented build, and reports on the lines of src/.
# As root, COVERAGE_USER=NAME adds a second pass as that user.
.PHONY: coverage
COVERAGE_USER =
COVERAGE = $(BUILD)/coverage

# Init and the command's process pivot, drop their privileges and leave through _exit or execve, so
# they could never write a profile. With %c the counters are a shared mapping of the file, made
# before main; with %m every run of one executable adds to the same file.
ifdef COUNT_LINES
COUNTED = $(OBJECTS) $(BUILD)/sbx $(BUILD)/tests/run
$(COUNTED): private CC = clang
$(COUNTED): private CFLAGS = -O0 -fcoverage-mapping -fprofile-update=atomic \
	-fprofile-instr-generate=$(abspath $(BUILD))/counts/%m%c.profraw \
	-mllvm -runtime-counter-relocation -Wno-unused-command-line-argument
endif

coverage:
	[ -e $(COVERAGE)/config.mk ] || ./configure --build-dir=$(COVERAGE) CC='$(CC)' CFLAGS=-O0
	$(MAKE) BUILD=$(COVERAGE) COUNT_LINES=yes tests
	sh tests/coverage/run.sh $(COVERAGE) '$(COVERAGE_USER)' $(TEST_FLAGS)
