PG_CONFIG ?= pg_config

EXTENSION = hellpk
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" hellpk.control)

# Both builds take every source under src/core, src/pg and src/cli.
objects_of = $(patsubst src/%.cpp,obj/%.o,$(sort $(shell find src/$(1)/ -name '*.cpp')))
CORE_OBJS := $(call objects_of,core)
CLI_OBJS := $(call objects_of,cli)
SERVER_OBJS := $(call objects_of,pg)

# ONLY=command or ONLY=extension builds and installs one of the two.
ifeq ($(ONLY),command)
# It needs nothing of the server's, not even PGXS.
prefix ?= /usr/local
bindir = $(prefix)/bin
mandir = $(prefix)/share/man
includedir := $(shell $(PG_CONFIG) --includedir)
libpq := -L$(shell $(PG_CONFIG) --libdir) -lpq
CXXFLAGS ?= -O2
all:
clean:
	rm -rf hellpk obj/cli
else
MODULE_big = hellpk
OBJS = $(CORE_OBJS) $(SERVER_OBJS)
SHLIB_LINK = -lstdc++
EARLIER_VERSIONS := $(notdir $(wildcard src/pg/update/*))
DATA_built = hellpk--$(EXTVERSION).sql $(EARLIER_VERSIONS:%=hellpk--%--$(EXTVERSION).sql)
EXTRA_CLEAN = hellpk obj

REGRESS = $(basename $(notdir $(sort $(wildcard sql/*.sql))))
REGRESS_OPTS = --load-extension=hellpk --encoding=UTF8 --no-locale

# The bitcode rules ignore C++ flags.
override with_llvm = no

PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

$(DATA_built): scripts/lib/assemble-sql $(shell find src/pg/ -type d -o -name '*.sql')
	scripts/lib/assemble-sql $@
endif

ifneq ($(ONLY),extension)
all: hellpk
install: install-command
uninstall: uninstall-command
endif

HELLPK_CXXFLAGS = -std=c++20 -Wall -Wextra -fPIC -fvisibility=hidden -fvisibility-inlines-hidden \
	-Isrc -MMD -MP -DXXH_INLINE_ALL

# core gets no server include path, so it cannot come to depend on the server.
obj/pg/%.o: PART_FLAGS = -isystem $(includedir_server) -D_GNU_SOURCE
obj/cli/%.o: PART_FLAGS = -isystem $(includedir) -DHELLPK_VERSION='"$(EXTVERSION)"'

obj/%.o: src/%.cpp
	@mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) $(HELLPK_CXXFLAGS) $(PART_FLAGS) -c -o $@ $<

# Where libpq's headers lie beside GNU libiconv's, as with conda, that takes the C library's place.
hellpk: $(CLI_OBJS)
	$(CXX) $(CXXFLAGS) -o $@ $^ $(LDFLAGS) $(libpq) $(if $(wildcard $(includedir)/../lib/libiconv.so),-liconv) -pthread

install-command: hellpk
	install -D hellpk '$(DESTDIR)$(bindir)/hellpk'
	install -D -m 644 docs/hellpk.1 '$(DESTDIR)$(mandir)/man1/hellpk.1'

uninstall-command:
	rm -f '$(DESTDIR)$(bindir)/hellpk' '$(DESTDIR)$(mandir)/man1/hellpk.1'

# The archive for PGXN, of the last commit.
dist:
	git archive --prefix=hellpk-$(EXTVERSION)/ --output=hellpk-$(EXTVERSION).zip HEAD

.PHONY: all clean install uninstall install-command uninstall-command dist

-include $(OBJS:.o=.d) $(CLI_OBJS:.o=.d)
