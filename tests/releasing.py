"""Puts many files through one `cordon release`."""
import json


def release(caller, files, *flags):
    """The findings of each file, as {name: {kind: detail}}, and all that cordon printed."""
    for name, content in files.items():
        caller.write(f"src/{name}", content)
    result = caller("release", "--json", *flags, "src", "dest")
    assert result.returncode in (0, 1), result.stderr
    found = {}
    for output in json.loads(result.stdout)["outputs"]:
        name = output["path"]
        found[name] = {finding["kind"]: finding["detail"] for finding in output["findings"]}
        assert (caller.folder / "dest" / name).exists() == (output["verdict"] == "released")
    return {name: found[name] for name in files}, result.stdout + result.stderr


def assert_kinds(caller, cases, *flags):
    """`cases` is {name: (content, the kinds that hold it, parted by spaces)}."""
    found, _ = release(caller, {name: case[0] for name, case in cases.items()}, *flags)
    wrong = [f"{name}: {found[name]}, not {kinds!r}" for name, (_, kinds) in cases.items()
             if set(found[name]) != set(kinds.split())]
    assert not wrong, "\n".join(wrong)
