# The tests of tests/behaviour/load.c at full size. This takes several minutes.
.PHONY: check-load
check-load: tests
	TEST_LOAD=full TEST_SLOWDOWN=30 sh tests/run.sh $(BUILD) --filter '?(slow_)load/*' --jobs 1
