# `make check-guest` runs behaviour tests in an emulated machine that has every cgroup v2
# controller. For example:
#   make check-guest GUEST_PASSES=user GUEST_FILTER='verdicts/*cgroup' TEST_REPEAT=20 GUEST_MINUTES=120
.PHONY: check-guest

# Functions of passes.sh, run in this order.
GUEST_PASSES = root user no_namespaces systemd
# A Criterion pattern that replaces each pass's own choice of tests.
GUEST_FILTER =
GUEST_JOBS = 2
GUEST_SLOWDOWN = 10
GUEST_MINUTES = 15
GUEST_KERNEL = linux-image-amd64

$(BUILD)/guest/vmlinuz: tests/guest/kernel.sh tests/guest/modules.txt
	sh tests/guest/kernel.sh $(GUEST_KERNEL) $(@D)

check-guest: tests $(BUILD)/guest/vmlinuz
	GUEST_PASSES='$(GUEST_PASSES)' GUEST_FILTER='$(GUEST_FILTER)' GUEST_JOBS=$(GUEST_JOBS) \
		TEST_SLOWDOWN=$(GUEST_SLOWDOWN) sh tests/guest/boot.sh $(BUILD) $(GUEST_MINUTES)
