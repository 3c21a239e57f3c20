"""Debian unstable, with the OpenSSL and Nettle of experimental where those are newer. Then the same
without static libraries or dpkg, as on Fedora and Arch."""
import pytest

from system import LIBRARY_TEST_PACKAGES

STATIC_LIBRARIES = "expat gumbo hs hs_runtime jansson nettle yaml z"


@pytest.fixture(scope="module")
def unstable(bootstrap):
    system = bootstrap("unstable", *LIBRARY_TEST_PACKAGES)
    system.add_release("experimental")
    system.run("tools/need build; apt-get -qy -t experimental install libssl-dev nettle-dev; make")
    return system


def test_it_builds_without_a_warning_and_works(unstable):
    assert int(unstable.run("pkg-config --modversion openssl").split(".")[0]) >= 4
    unstable.assert_demo_runs()
    unstable.assert_libraries_work()


def test_it_works_without_static_libraries_and_says_what_is_lost(unstable):
    printed = unstable.run(f"for name in {STATIC_LIBRARIES}; do rm /usr/lib/*/lib$name.a; done; "
                           "rm -r /usr/bin/dpkg-query build; make")
    assert "Without libjansson.a and libnettle.a, cordon-guest is not built" in printed
    assert "libjansson.so" in unstable.run("ldd build/cordon")
    unstable.assert_demo_runs()
