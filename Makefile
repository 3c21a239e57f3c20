# A thin front for Meson. Each target installs the Debian or Ubuntu packages that it lacks.
PYTHON := /usr/bin/python3
PYTEST := tools/with-namespaces $(PYTHON) -m pytest
# A warning stops our builds, in CI and from `make lint` on. It never stops a user's.
WERROR ?= false
SETUP = meson setup -Dwerror=$(WERROR)
# The cross build takes its libraries from Debian's archive.
MACHINE := $(shell uname -m)
ARCHS ?= $(sort $(MACHINE) $(shell grep -qsx ID=debian /etc/os-release && echo aarch64))
SANITIZE := -Db_sanitize=address,undefined -Doptimization=1
FUZZ_SECONDS ?= 5
export CORDON_VM_ACCEL := tcg
# Where there is ccache, Meson uses it. With these, a second clone reuses the first one's objects.
export CCACHE_NOHASHDIR := 1
export CCACHE_DEPEND := 1

.PHONY: all vm-kernel mcp-clients slurm demo test test-sanitized test-boundaries test-full fuzz lint format bench clean
.PHONY: test-guest install uninstall deb aarch64 test-aarch64 dist dist-native dist-cross
.PHONY: configured test-needs test-start test-hosts

all: configured
	@ninja -C build

configured:
	@tools/need build
	@test -f build/build.ninja || $(SETUP) build

# These two take PREFIX (/usr/local) and DESTDIR.
install: all
	tools/install build

uninstall:
	tools/install --undo

deb: all
	@tools/need deb
	tools/deb build

dist: $(if $(filter $(MACHINE),$(ARCHS)),dist-native)
dist: $(if $(filter aarch64,$(filter-out $(MACHINE),$(ARCHS))),dist-cross)

dist-native: all
	@tools/need dist
	@tools/dist build $(MACHINE)

dist-cross: aarch64
	@tools/dist build/aarch64 aarch64 build/sysroot/root

aarch64:
	@tools/need build cross
	@tools/sysroot build/sysroot
	@test -f build/aarch64/build.ninja || $(SETUP) build/aarch64 \
		--cross-file build/sysroot/paths.ini --cross-file packaging/aarch64.ini
	@ninja -C build/aarch64

vm-kernel:
	@tools/need vm
	@tools/vm-kernel build

mcp-clients:
	@tools/need test
	@tools/mcp-clients build/mcp-clients

slurm:
	@tools/need slurm
	@tools/slurm build

demo: all
	@tools/need demo
	@tools/demo

# What cannot be fetched here is no error yet: the tests that need it are skipped, or fail in CI.
test-needs:
	@tools/need test vm
	@tools/vm-kernel build || true
	@tools/mcp-clients build/mcp-clients || true

test: all test-needs
	@meson setup --reconfigure build > /dev/null
	meson test -C build --print-errorlogs
	$(PYTEST) -n 2 tests/e2e

test-sanitized: test-needs
	@tools/need build
	@test -f build/sanitized/build.ninja || $(SETUP) build/sanitized $(SANITIZE)
	@ninja -C build/sanitized
	meson test -C build/sanitized --print-errorlogs
	CORDON_BUILD=build/sanitized $(PYTEST) -n 2 --caller=user tests/e2e

# A guest takes seconds to boot, so it gets one of the two callers.
test-boundaries: all vm-kernel
	@tools/need test
	$(PYTEST) -n 2 -m everywhere --isolation=gvisor tests/e2e
	$(PYTEST) -n 2 -m everywhere --isolation=vm --caller=user tests/e2e

test-full: all vm-kernel slurm
	@tools/need test guest deb shells
	@ninja -C build mutated
	$(PYTEST) -n 2 --dist loadfile tests/full

# The README's two ways to start, in roots of their own. CI runs this part of test-hosts.
test-start: dist-native
	@tools/need test hosts
	$(PYTEST) tests/hosts/test_start_*.py

test-hosts: dist-native
	@tools/need test hosts guest
	$(PYTEST) tests/hosts

test-guest: all vm-kernel mcp-clients
	@tools/need test guest
	cd tests && $(PYTHON) -m guest.suite

test-aarch64: dist-cross
	@tools/need test cross-guest
	@ninja -C build/aarch64 meson-test-prereq
	$(PYTEST) tests/aarch64

fuzz:
	@tools/need build fuzz
	@test -f build/fuzz/build.ninja || CC=clang $(SETUP) build/fuzz $(SANITIZE) -Dfuzz=true
	@ninja -C build/fuzz
	@tools/fuzz $(FUZZ_SECONDS)

lint: WERROR := true
lint: all
	@tools/need test lint
	@meson setup --reconfigure -Dwerror=true build > /dev/null
	@ninja -C build
	@tools/lint

format:
	git ls-files -z -co --exclude-standard '*.c' '*.h' | xargs -0 clang-format -i

bench: all vm-kernel
	@tools/need bench
	$(PYTHON) bench/run.py $(BENCH)

clean:
	rm -rf build
