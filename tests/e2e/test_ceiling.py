"""No mix of a profile and flags passes the host policy. `test_batch.py` has the same for lines."""
import json
import random

POLICY = """\
version: 1
limits: {{memory: 1G, timeout: 10m, pids: 100, disk: 64M}}
inputs: {{within: [{folder}/open]}}
mounts: {{within: [{folder}/open/data]}}
env: {{allow: [LC_*]}}
network: {{hosts: ["*.a.test", "b.test:443"], private: ["db.test:5432"]}}
outputs: {{allow: [symlink]}}
"""
# Each value, and whether it is within the policy.
LIMITS = {
    "memory": {"1G": True, "1024MiB": True, "0.5G": True, "1073741824": True, "1073741825": False,
               "1025M": False, "1.01G": False, "16777217T": False, "0": False, "-1": False},
    "timeout": {"10m": True, "600": True, "9m60s": True, "600001ms": False, "10m1s": False,
                "1h": False, "0": False, "18446744073709552": False},
    "pids": {"100": True, "20": True, "101": False, "4294967297": False, "0": False},
    "disk": {"64M": True, "1M": True, "65537K": False, "1G": False},
}
GRANTS = {
    "--in": {"open/file:x": True, "shut/../open/file:y": True, "shut/file": False,
             "open/link": False, "open/../shut/file": False, "opener/file": False},
    "--mount": {"open/data:m": True, "open:n": False, "open/data/..:o": False},
    "--env": {"LC_ALL=C": True, "lc_all=C": False, "XLC_ALL=C": False, "LANG=LC_": False},
    "--allow-host": {"x.a.test": True, "X.Y.A.TEST.": True, "*.x.a.test:80": True,
                     "b.test:443": True, "a.test": False, "xa.test": False, "b.test": False,
                     "x.a.test:8080": False, "x.a.test.c.test": False, "*.b.test:443": False},
    "--allow-private": {"db.test:5432": True, "DB.test.:5432": True, "db.test:5433": False,
                        "x.a.test:443": False},
    "--allow-output": {"symlink": True, "symlink:secret": True, "secret:symlink": False},
}


def draw(chance, choices, most):
    """Mostly what is within, so that one step too far stands among good ones."""
    return {key: chance.choices(list(choices[key]),
                                [5 if within else 1 for within in choices[key].values()])[0]
            for key in chance.sample(list(choices), chance.randint(0, most))}


def test_no_flag_passes_the_ceiling(caller):
    for name in ["open/file", "open/data/file", "shut/file", "opener/file"]:
        caller.write(name)
    (caller.folder / "open/link").symlink_to("../shut/file")
    env = {"CORDON_POLICY": str(caller.write("policy.yaml", POLICY.format(folder=caller.folder)))}
    chance, passed = random.Random(9), 0
    for _ in range(300):
        stored, flagged, grants = (draw(chance, each, 3) for each in (LIMITS, LIMITS, GRANTS))
        # A flag replaces a profile's limit, but a profile with a bad value is not read at all.
        stored = {key: value for key, value in stored.items()
                  if key not in flagged or LIMITS[key][value]}
        caller.write("p.json", json.dumps({"version": 1, "limits": stored}))
        flags = [f"--{key}={value}" for key, value in flagged.items()]
        flags += [f"{flag}={value}" for flag, value in grants.items()]
        chance.shuffle(flags)
        within = (all(LIMITS[key][value] for key, value in {**stored, **flagged}.items())
                  and all(GRANTS[flag][value] for flag, value in grants.items()))
        result = caller("profile", "check", "p.json", *flags, env=env)
        assert (result.returncode == 0) == within, (stored, flags, result.stderr)
        passed += within
    assert 50 < passed < 250
