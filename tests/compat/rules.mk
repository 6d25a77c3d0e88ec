# `make check-compat` runs the behaviour tests of an earlier release against this executable.
# It needs the git history, takes TEST_FLAGS, and is as slow as `make check`.
# `make check-stored`, a part of it, has this executable open the data that the release stores.
.PHONY: check-compat check-stored

COMPAT_RELEASE = a015e3d
COMPAT_TREE = $(BUILD)/compat/$(COMPAT_RELEASE)
# Left out: the unit tests, which call the release's own code, and manual.c, which checks that the
# release's manual lists every option. The examples in that manual are run.
COMPAT_TESTS = $$(filter-out %/manual.o,$$(call test_objects,tests/support/*.c tests/behaviour/*.c))

$(COMPAT_TREE)/built:
	rm -rf $(@D)
	mkdir -p $(@D)
	git archive -o $(@D).tar $(COMPAT_RELEASE) || \
		{ echo "check-compat needs commit $(COMPAT_RELEASE); use a full git clone" >&2; false; }
	tar -xf $(@D).tar -C $(@D)
	rm $(@D).tar
	cd $(@D) && ./configure CC='$(CC)' CFLAGS=-O1
	$(MAKE) -C $(@D) BUILD=build 'TEST_OBJECTS=$(COMPAT_TESTS)' tests
	touch $@

check-stored: $(BUILD)/sbx $(COMPAT_TREE)/built
	bash tests/compat/stored.sh $(COMPAT_TREE)/build/sbx $(BUILD)/sbx

check-compat: check-stored
	sh tests/compat/run.sh $(BUILD)/sbx $(COMPAT_TREE) tests/compat/corrected.txt $(TEST_FLAGS)
