"""What the programs that supervise jobs are made of."""
import re
import subprocess

import pytest

from harness import BUILD

ENGINE = re.compile(r" (hs_\w+|regcomp)(@.*)?$", re.M)
NO_PART_OF_A_JOB = ("judges/", "helpers/", "front/mcp/", "front/batch/", "front/manage/",
                    "front/image/", "front/serve/")


def readelf(program, *options):
    return subprocess.run(["readelf", "--wide", *options, BUILD / program], check=True,
                          capture_output=True, text=True).stdout


@pytest.mark.parametrize("program", ["cordon", "cordon-batch", "cordon-mcp", "cordon-serve"])
def test_a_supervisor_has_no_pattern_engine(program):
    assert ENGINE.search(readelf("cordon-scan", "--syms"))
    assert not ENGINE.search(readelf(program, "--syms"))


def test_the_servers_half_that_has_the_callers_rights_links_no_http():
    assert "MHD_" in readelf("cordon-http", "--syms")
    assert not re.search(r"MHD_|http_head_read", readelf("cordon-serve", "--syms"))


def test_cordon_links_no_judge_no_helper_and_no_other_command():
    units = readelf("cordon", "--debug-dump=info", "--dwarf-depth=1")
    sources = set(re.findall(r"\.\./src/(\S+\.c)$", units, re.M))
    assert "supervisor/job/job.c" in sources
    assert [name for name in sources if name.startswith(NO_PART_OF_A_JOB)] == []
