# A program in each of 16 languages, under `compile`, `judge` and `sbx isolate`. The toolchains take
# gigabytes, so `make check` leaves this out. LANGUAGES="c go" runs only those.
.PHONY: check-languages
check-languages: $(BUILD)/sbx
	@sh tests/languages/run.sh $(BUILD)/sbx $(LANGUAGES)
