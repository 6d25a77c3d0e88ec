# Every differential case in every layout, on the native and bwrap back ends. This takes minutes.
.PHONY: check-differential
check-differential: tests
	TEST_DIFFERENTIAL=full sh tests/run.sh $(BUILD) --filter 'differential/*'
