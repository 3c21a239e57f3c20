"""The README's first command, on a Debian 13 that has only apt and make."""


def test_the_demo_runs_on_debian_13(bootstrap):
    debian = bootstrap("trixie")
    assert debian.run("cat /etc/debian_version").startswith("13.")
    assert debian.attempt("command -v gcc || command -v python3").returncode != 0
    printed = debian.run("make demo")
    assert "region,revenue" in printed
