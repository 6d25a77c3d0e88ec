# `make check-packages` installs and tries each package. `make check-fresh`, as root, runs the
# README's commands in a new minimal Debian, which takes a download and some minutes.
.PHONY: check-packages check-fresh

check-packages: dist deb static
	+MAKE='$(MAKE)' OPTIMIZED='$(filter-out -O0,$(filter -O%,$(CFLAGS)))' \
		sh tests/package/check.sh $(BUILD) $(VERSION)

check-fresh: dist deb
	sh tests/package/fresh.sh $(BUILD) $(VERSION)
