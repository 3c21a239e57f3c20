# A thin front for Meson. Each target installs the Debian or Ubuntu packages that it lacks.
PYTHON := /usr/bin/python3
PYTEST := tools/with-namespaces $(PYTHON) -m pytest
UNIT_TESTS := tools/with-namespaces meson test --no-rebuild --print-errorlogs
QUICK_TESTS := contract inputs outputs in_place session mcp_tools weaknesses
# A warning stops our builds, in CI and from `make lint` on. It never stops a user's.
WERROR ?= false
SETUP = meson setup -Dwerror=$(WERROR)
# The cross build takes its libraries from Debian's archive.
MACHINE := $(shell uname -m)
ARCHS ?= $(sort $(MACHINE) $(shell grep -qsx ID=debian /etc/os-release && echo aarch64))
SANITIZE := -Db_sanitize=address,undefined -Doptimization=1 -Ddebug=false -Dc_args=-g1
FUZZ_SECONDS ?= 3
export CORDON_VM_ACCEL := tcg
# Where there is ccache, Meson uses it. With these, a second clone reuses the first one's objects.
export CCACHE_NOHASHDIR := 1
export CCACHE_DEPEND := 1

.PHONY: all vm-kernel mcp-clients dev-tools e2b-clients slurm demo test test-sanitized test-boundaries test-full fuzz lint format bench clean
.PHONY: test-guest install uninstall deb aarch64 test-aarch64 dist dist-native dist-cross
.PHONY: image kubernetes test-engines
.PHONY: configured testable check test-unit test-gvisor test-vm test-start test-hosts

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

image: dist-native
	@tools/need image
	@tools/image build $(MACHINE)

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
	@tools/test-clients build/mcp-clients

dev-tools:
	@tools/need test
	@tools/test-clients build/dev-tools

e2b-clients:
	@tools/need test
	@tools/test-clients build/e2b-oldest
	@tools/test-clients build/e2b-newest

kubernetes:
	@tools/kubernetes build

slurm:
	@tools/need slurm
	@tools/slurm build

demo: all
	@tools/need demo
	@tools/demo

# The tests' programs, built before any test runs, so that several targets can run at once. What
# cannot be fetched here is no error yet: the tests that need it are skipped, or fail in CI.
testable: all
	@tools/need test vm
	@tools/vm-kernel build || true
	@for name in mcp-clients dev-tools e2b-oldest e2b-newest; do tools/test-clients build/$$name || true; done
	@test -f build/test_sandbox || meson setup --reconfigure build > /dev/null
	@ninja -C build all meson-test-prereq

test-unit: testable
	$(UNIT_TESTS) -C build

# About a minute, once it is built: the quick linters, the unit tests, and the main paths.
check: test-unit
	@tools/need lint
	@tools/lint --quick
	$(PYTEST) -n 2 --caller=user $(QUICK_TESTS:%=tests/e2e/test_%.py)

test: test-unit
	$(PYTEST) -n 2 tests/e2e $(if $(CALLER),--caller=$(CALLER))

test-sanitized: testable
	@test -f build/sanitized/build.ninja || $(SETUP) build/sanitized $(SANITIZE)
	@ninja -C build/sanitized all meson-test-prereq
	$(UNIT_TESTS) -C build/sanitized
	CORDON_BUILD=build/sanitized $(PYTEST) -n 2 --caller=user -m 'not slow' tests/e2e

test-boundaries: test-gvisor test-vm

test-gvisor: testable
	$(PYTEST) -n 2 -m everywhere --isolation=gvisor tests/e2e $(if $(CALLER),--caller=user)

# A guest takes seconds to boot, so it gets one of the two callers. VM_HALF, 0 or 1, halves the tests.
test-vm: testable
	$(PYTEST) -n 2 -m everywhere --isolation=vm --caller=user tests/e2e $(VM_HALF:%=--half=%)

test-full: testable slurm image
	@tools/need guest deb shells runc
	@tools/kubernetes build || true
	@ninja -C build mutated
	$(PYTEST) -n 2 --dist loadfile tests/full

# The README's two ways to start, in roots of their own. CI runs this part of test-hosts.
test-start: dist-native
	@tools/need test hosts
	$(PYTEST) tests/hosts/test_start_*.py

test-hosts: dist-native
	@tools/need test hosts guest
	$(PYTEST) tests/hosts

test-engines: testable image kubernetes
	@tools/need guest hosts
	$(PYTEST) tests/engines

test-guest: all vm-kernel mcp-clients dev-tools e2b-clients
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
lint: testable
	@tools/need lint
	@grep -q -e -Werror build/build.ninja || { meson configure -Dwerror=true build && ninja -C build; }
	@tools/lint

format:
	git ls-files -z -co --exclude-standard '*.c' '*.h' | xargs -0 clang-format -i

bench: all vm-kernel dev-tools e2b-clients
	@tools/need bench
	@tools/test-clients build/peers
	$(PYTHON) bench/run.py $(BENCH)

clean:
	rm -rf build
