"""What the tests of projects share."""
PROJECT = "--project=."


def host(cordon, script, **options):
    """What the script prints, run by the caller with no sandbox."""
    result = cordon.bare("sh", "-ec", script, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def introduce(cordon):
    host(cordon, """git config --global user.name 'Ann "A" Lee'
        git config --global user.email ann@example.com
        git config --global init.defaultBranch main""")


def job(cordon, script, *flags, folder="."):
    """What the script prints in a job on that project, which must go well."""
    result = cordon.sh(script, f"--project={folder}", *flags)
    assert result.returncode == 0, result.stderr
    return result.stdout


def served_by(cordon, path):
    return {mount["path"]: mount["served_by"]
            for mount in cordon.record()["runtime"]["mounts"]}[str(path)]


def granted(cordon, kind):
    return [grant["what"] for grant in cordon.record()["grants"] if grant["kind"] == kind]
