"""What the programs that supervise jobs are made of."""
import re
import subprocess

import pytest

from harness import BUILD

ENGINE = re.compile(r" (hs_\w+|regcomp)(@.*)?$", re.M)
NO_PART_OF_A_JOB = ("judges/", "helpers/", "front/mcp/", "front/batch/", "front/manage/",
                    "front/image/")


def readelf(program, *options):
    return subprocess.run(["readelf", "--wide", *options, BUILD / program], check=True,
                          capture_output=True, text=True).stdout


@pytest.mark.parametrize("program", ["cordon", "cordon-batch", "cordon-mcp"])
def test_a_supervisor_has_no_pattern_engine(program):
    assert ENGINE.search(readelf("cordon-scan", "--syms"))
    assert not ENGINE.search(readelf(program, "--syms"))


def test_cordon_links_no_judge_no_helper_and_no_other_command():
    units = readelf("cordon", "--debug-dump=info", "--dwarf-depth=1")
    sources = set(re.findall(r"\.\./src/(\S+\.c)$", units, re.M))
    assert "supervisor/job/job.c" in sources
    assert [name for name in sources if name.startswith(NO_PART_OF_A_JOB)] == []
