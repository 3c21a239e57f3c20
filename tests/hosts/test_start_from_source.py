"""The README's first command, on a Debian 13 that has only apt and make."""
import pytest


@pytest.fixture(scope="module")
def debian(bootstrap):
    system = bootstrap("trixie")
    assert system.run("cat /etc/debian_version").startswith("13.")
    assert system.attempt("command -v gcc || command -v python3").returncode != 0
    return system


def test_the_demo_runs(debian):
    debian.assert_demo_runs()


def test_a_warning_stops_our_build_and_not_a_users(debian):
    def build(werror):
        return debian.attempt(
            f"cd $(mktemp -d); tar -cC /cordon --exclude=./build . | tar -x; {werror}; "
            "CFLAGS=-Wpadded make configured; ninja -C build libcore.a.p/src_base_tree.c.o")

    users, ours = build("unset WERROR"), build("export WERROR=true")
    assert users.returncode == 0 and "[-Wpadded]" in users.stdout
    assert ours.returncode != 0 and "[-Werror=padded]" in ours.stdout


def test_each_missing_package_is_named(debian):
    debian.run("tools/need build")
    failed = debian.attempt(
        "list=/usr/share/publicsuffix; mv $list $list.away; trap 'mv $list.away $list' EXIT; "
        "export PKG_CONFIG_LIBDIR=$(mktemp -d); "
        "cp /usr/lib/*/pkgconfig/*.pc $PKG_CONFIG_LIBDIR; rm $PKG_CONFIG_LIBDIR/gumbo.pc; "
        "meson setup $(mktemp -d)")
    message = failed.stdout.partition("cannot be built without these:")[2]
    assert failed.returncode != 0 and "jansson" not in message
    assert "gumbo-parser-devel (Fedora)" in message and "publicsuffix-list (Arch)" in message


def test_a_package_that_apt_lacks_stops_only_the_build_and_ci(debian):
    def need(group, ci):
        return debian.attempt(
            "cd $(mktemp -d); cp /cordon/tools/need .; "
            f"echo '{group} cordon-absent cordon-absent|hostname' > packages; "
            f"CI={ci} ./need {group}")

    results = need("test", ""), need("test", "true"), need("build", "")
    assert [result.returncode for result in results] == [0, 1, 1]
    assert all("does not have these packages: cordon-absent." in each.stdout for each in results)
