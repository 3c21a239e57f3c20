"""The whole scoreboard on gVisor."""
import json


def test_verify_passes_with_a_pinned_image_and_no_waiver(caller, give_image):
    result = caller("verify", "--json", "--no-waivers", "--isolation=gvisor",
                    f"--image={give_image(caller)}", timeout=900)
    checks = json.loads(result.stdout)["checks"]
    assert [check for check in checks if check["verdict"] != "pass"] == []
    assert result.returncode == 0 and len(checks) > 100
