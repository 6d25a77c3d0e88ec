# Builds $(BUILD)/sbx. Run ./configure first; tests/rules.mk has the targets that test it.
VERSION = 0.2.0
BUILD = build

.PHONY: all install install-compat uninstall clean dist deb static
.DELETE_ON_ERROR:
all: $(BUILD)/sbx

-include $(BUILD)/config.mk
$(BUILD)/config.mk:
	./configure --build-dir=$(BUILD)

# One job for each processor, unless -j says otherwise. Several goals are made in the order given.
ifeq ($(MAKELEVEL)$(word 2,$(MAKECMDGOALS)),0)
MAKEFLAGS += -j$(or $(JOBS),1)
endif

# A recipe that starts with $(call show,WORD) prints one short line; `make V=1` prints the command.
SILENT := $(findstring s,$(filter-out --%,$(firstword $(MAKEFLAGS))))
show = $(if $(V)$(SILENT),,@printf '  %-5s %s\n' $1 $@; )

WARNINGS = -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -Wwrite-strings -Wvla -Wundef -Wimplicit-fallthrough
THREADS = -pthread
HARDEN = -fPIE -fstack-protector-strong $(if $(SANITIZE),,-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
HARDEN_linux = -fstack-clash-protection $(HARDEN_$(ARCH))
HARDEN_x86_64 = -fcf-protection
HARDEN_aarch64 = -mbranch-protection=standard
LINK_linux = -Wl,-z,relro,-z,now,-z,noexecstack $(or $(STATIC),-pie)
LANGUAGE = -std=gnu11 -D_GNU_SOURCE -DSBX_VERSION='"$(VERSION)"' -Isrc -I$(BUILD)/gen
COMPILE = $(CC) $(LANGUAGE) $(LIB_CFLAGS) $(CPPFLAGS) $(WARNINGS) $(HARDEN) $(HARDEN_$(OS)) \
	$(THREADS) $(SANITIZE) $(CFLAGS)

# A file named *_linux.c or *_darwin.c is built for that system alone.
FOREIGN = $(if $(filter linux,$(OS)),%_darwin.c,%_linux.c)
SOURCES = $(filter-out $(FOREIGN) src/packaging/%,$(wildcard src/*/*.c src/*/*/*.c))
OBJECTS = $(SOURCES:%.c=$(BUILD)/%.o)
PRESETS = $(sort $(wildcard policies/*.ini))
GENERATED = $(BUILD)/gen/presets.inc $(BUILD)/gen/interpreter.inc \
	$(if $(filter linux,$(OS)),$(BUILD)/gen/filters.inc)

STATIC_OBJECT = $(BUILD)/src/packaging/static_linux.o
LINK = $(CC) $(THREADS) $(SANITIZE) $(CFLAGS) $(LINK_$(OS)) $(LDFLAGS) -o $@ $^

$(BUILD)/sbx: $(OBJECTS) $(if $(STATIC),$(STATIC_OBJECT))
	$(call show,LD)$(LINK) $(LIBS)

$(BUILD)/%.o: %.c $(BUILD)/config.mk | $(GENERATED)
	@mkdir -p $(@D)
	$(call show,CC)$(COMPILE) -MMD -MP -c -o $@ $<

# The objects of those sources that use VERSION, which a new release must rebuild.
versioned = $(patsubst %.c,$(BUILD)/%.o,$(shell grep -l SBX_VERSION /dev/null $1))
$(call versioned,$(SOURCES)): Makefile

$(BUILD)/gen/presets.inc: src/packaging/generate_presets.awk $(PRESETS)
	@mkdir -p $(@D)
	$(call show,GEN)awk -f src/packaging/generate_presets.awk $(PRESETS) >$@

$(BUILD)/gen/interpreter.inc: src/cmd/eval/interpreter.py
	@mkdir -p $(@D)
	$(call show,GEN)od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

FILTER_SOURCES = src/packaging/generate_filters_linux.c src/seccomp/compile_linux.c \
	src/seccomp/profiles_linux.c src/base/arena.c src/base/error.c src/base/text.c \
	src/base/io.c src/base/os_compat_linux.c
$(BUILD)/gen/filters.inc: $(FILTER_SOURCES) $(wildcard src/seccomp/*.h) $(BUILD)/config.mk
	@mkdir -p $(@D)
	$(call show,GEN)$(CC_FOR_BUILD) $(LANGUAGE) -o $(@D)/filters $(FILTER_SOURCES) -lseccomp -lmd && \
		$(@D)/filters $(ARCH) >$@

BINDIR = $(PREFIX)/bin
DATADIR = $(PREFIX)/share
PAGES = $(wildcard man/*.[1-8])
page_path = $(DESTDIR)$(DATADIR)/man/man$(subst .,,$(suffix $1))/$(notdir $1)
BASH_COMPLETION = $(DESTDIR)$(DATADIR)/bash-completion/completions
ZSH_COMPLETION = $(DESTDIR)$(DATADIR)/zsh/site-functions
APPARMOR = $(DESTDIR)$(DATADIR)/sbx/apparmor

install: all
	install -d "$(DESTDIR)$(BINDIR)" $(foreach n,1 5 7,"$(DESTDIR)$(DATADIR)/man/man$n")
	install -m 755 $(BUILD)/sbx "$(DESTDIR)$(BINDIR)/sbx"
	$(foreach page,$(PAGES),install -m 644 $(page) "$(call page_path,$(page))" &&) true
ifeq ($(OS),linux)
	install -d "$(APPARMOR)"
	umask 022 && sed 's|@BINDIR@|$(BINDIR)|' src/packaging/apparmor.in >"$(APPARMOR)/sbx"
endif
# sbx prints these itself, which a cross-compiled one cannot do here.
ifeq ($(CC),$(CC_FOR_BUILD))
	install -d "$(BASH_COMPLETION)" "$(ZSH_COMPLETION)"
	umask 022 && $(BUILD)/sbx completion bash >"$(BASH_COMPLETION)/sbx"
	umask 022 && $(BUILD)/sbx completion zsh >"$(ZSH_COMPLETION)/_sbx"
endif

# The names that other tools' callers run. Another program of such a name is left as it is.
COMPAT = isolate sandbox
is_compat_link = [ "$$(readlink "$(DESTDIR)$(BINDIR)/$1")" = sbx ]

install-compat: install
	failed=; $(foreach name,$(COMPAT),$(call is_compat_link,$(name)) || \
		ln -s sbx "$(DESTDIR)$(BINDIR)/$(name)" || failed=1;) \
	[ -z "$$failed" ] || { echo "move a program that is in the way aside, and run this again" >&2; false; }

uninstall:
	$(foreach name,$(COMPAT),{ ! $(call is_compat_link,$(name)) || \
		rm "$(DESTDIR)$(BINDIR)/$(name)"; } &&) true
	rm -f "$(DESTDIR)$(BINDIR)/sbx" $(foreach page,$(PAGES),"$(call page_path,$(page))")
	rm -f "$(BASH_COMPLETION)/sbx" "$(ZSH_COMPLETION)/_sbx" "$(APPARMOR)/sbx"
	[ ! -d "$(APPARMOR)" ] || rmdir "$(APPARMOR)" "$(DESTDIR)$(DATADIR)/sbx"

# The packages land in $(BUILD). The same source gives the same tarball.
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || date -r Makefile +%s)
DISTRIBUTED = README.md configure Makefile src policies man tests .ci .clang-format .clang-tidy \
	.gitignore

dist:
	tar --create --file=$(BUILD)/sbx-$(VERSION).tar.gz --use-compress-program='gzip -9n' \
		--transform='s|^|sbx-$(VERSION)/|S' --sort=name --mtime=@$(SOURCE_DATE_EPOCH) \
		--owner=0 --group=0 --numeric-owner --mode=u+rw,go=rX --exclude-backups \
		--exclude=__pycache__ --exclude=.mypy_cache --exclude='*.egg-info' \
		--exclude=src/python/build --exclude=src/python/dist $(DISTRIBUTED)

# The .deb and the static executable link the objects of $(BUILD)/sbx, each in its own way.
COMMA = ,
PLAIN_LIBS = $(filter-out -Wl$(COMMA)-B%,$(LIBS))

deb: all $(BUILD)/sbx-shared
	rm -rf $(BUILD)/deb
	$(MAKE) install DESTDIR=$(BUILD)/deb PREFIX=/usr
	install -m 755 $(BUILD)/sbx-shared $(BUILD)/deb/usr/bin/sbx
	SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) sh src/packaging/deb.sh $(BUILD)/deb $(VERSION) $(BUILD)

$(BUILD)/sbx-shared: override STATIC =
$(BUILD)/sbx-shared: $(OBJECTS)
	$(call show,LD)$(LINK) $(PLAIN_LIBS)

# The linker warns of getpwuid and getaddrinfo; src/packaging/static_linux.c says why that is met.
static: $(BUILD)/sbx-static $(BUILD)/sbx-static.notices
$(BUILD)/sbx-static: override STATIC = -static-pie
$(BUILD)/sbx-static: $(OBJECTS) $(STATIC_OBJECT)
	$(call show,LD)$(LINK) $(PLAIN_LIBS) -Wl,-Map=$@.map

$(BUILD)/sbx-static.notices: $(BUILD)/sbx-static src/packaging/notices.sh
	$(call show,GEN)sh src/packaging/notices.sh $<.map >$@

clean:
	rm -rf $(filter-out $(BUILD)/config.mk,$(wildcard $(BUILD)/*))

include tests/rules.mk
-include $(OBJECTS:.o=.d)
