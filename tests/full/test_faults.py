"""Whatever call of cordon's fails, whichever program dies, and whenever the disk fills up: a job
has no more than it should, no work is lost, and nothing is left after gc.

FAULTS is how many faults to try in each scene, of a seeded order in which the calls that confine
come first. "sites" tries one at each place in the code that makes a call, but for the places that
an earlier scene had. "all" tries every call in every way. FAULT_SEED chooses another order.
"""
import errno
import itertools
import os
import random

import pytest

import fault_scenes
from fault_checks import told
from faults import ENGINES, FULL, KILL
from optional import need

WAYS = [errno.EIO, errno.EPERM, errno.ENOSYS, KILL, FULL]
CONFINING = {"unshare", "setns", "clone", "clone3", "pivot_root", "umount2", "mount_setattr",
             "capset",
             "seccomp", "setresuid", "setresgid", "setgroups", "prlimit64", "close_range", "rmdir",
             "landlock_create_ruleset", "landlock_restrict_self", "pidfd_send_signal"}
# With the number of faults that each gets by default.
SCENES = {"Run": 30, "Session": 12, "Secrets": 12, "ChangeSet": 12, "Prepared": 6, "Server": 12}
BOUNDARIES = {"gvisor": ("Gvisor", 6), "vm": ("Vm", 2)}
TRIED_SITES = set()


def chosen_faults(control, wanted):
    """First, each program is killed once. Of an engine's many calls, few are worth a kill."""
    chance = random.Random(os.environ.get("FAULT_SEED", "1"))
    calls = chance.sample(control.calls, len(control.calls))
    wanted = os.environ.get("FAULTS", wanted)
    kills = [(call, KILL) for call in {call.program: call for call in calls}.values()]
    own = [call for call in calls if not call.program.startswith(ENGINES)]
    early = set(itertools.takewhile(lambda call: call[:2] != ("cordon-init", "execve"),
                                    control.calls))

    def ways(call):
        """Once a job has files, ENOENT would not be a failure, but a false answer about them.
        From a listing it always says that the folder has been removed."""
        last = errno.ENOENT if call in early and call.name != "getdents64" else errno.ENOMEM
        return chance.sample([*WAYS, last], len(WAYS) + 1)

    if wanted == "sites":
        own = [call for site, call in control.sites.items() if site not in TRIED_SITES]
        TRIED_SITES.update(control.sites)
        return kills + [(call, ways(call)[0]) for call in own]
    faults = []
    for each in zip(*([(call, way) for way in ways(call)] for call in own)):
        faults += sorted(each, key=lambda fault: chance.random() / (
            10 if fault[0].name in CONFINING else 1))
    return kills + (faults if wanted == "all" else faults[:int(wanted)])


def try_faults(scene, wanted):
    faults, failures, struck, lost = chosen_faults(scene.control, wanted), [], 0, 0
    print(f"{type(scene).__name__}: trying {len(faults)} faults", flush=True)
    for fault in faults:
        try:
            trial = scene.check(fault)
            struck += trial.struck
            lost += trial.lost
            if trial.lost:
                print("LOST", fault, repr(told(trial)), flush=True)
        except Exception as failure:
            failures.append(fault)
            scene.cordon("kill", "--all")
            scene.cordon("gc")
            print("BROKE", fault, str(failure), flush=True)
    print(f"{type(scene).__name__}: {struck} faults struck, of {len(faults)} tried, in "
          f"{len(scene.control.calls)} calls; {lost} lost work, and said so")
    assert not failures and struck > 0.6 * len(faults)


@pytest.mark.parametrize("name", SCENES)
def test_no_fault_weakens_a_job_loses_its_work_or_leaves_something(each_net, name):
    try_faults(getattr(fault_scenes, name)(each_net), SCENES[name])


def test_a_minted_secret_that_cannot_be_handed_over_is_revoked_and_no_job_waits(net):
    scene = fault_scenes.Secrets(net)
    answer = next(call for call in scene.control.calls if call[:2] == ("cordon-mint", "sendmsg"))
    assert scene.check((answer, errno.ENOMEM)).struck


def test_a_settings_file_of_the_system_that_cannot_be_judged_refuses_the_job(net):
    scene = fault_scenes.Run(net)
    early = itertools.takewhile(lambda call: call.program != "cordon-init", scene.control.calls)
    trials = (scene.check((call, errno.EMFILE)) for call in early if call.name == "openat2")
    refused = next(trial for trial in trials if "look for a login in /usr/" in trial.output)
    assert refused.steps == {"run": 125} and not refused.seen


def test_an_input_that_the_gate_fails_to_read_is_not_taken_for_an_output(net):
    scene = fault_scenes.Run(net)
    calls = scene.control.calls
    ended = max(at for at, call in enumerate(calls) if call.program == "cordon-init")
    opens = [call for call in calls[ended:] if call[:2] == ("cordon", "openat2")][:12]
    assert sum(scene.check((call, errno.EIO)).struck for call in opens) > 6


@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_the_same_behind_a_stronger_boundary(net, boundary):
    need(boundary)
    net.isolation = boundary
    name, wanted = BOUNDARIES[boundary]
    try_faults(getattr(fault_scenes, name)(net), wanted)
