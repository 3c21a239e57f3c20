"""The real Codex CLI and Gemini CLI make an edit under their bundled profiles. A stand-in for the
model has each run one command, and then ends the turn."""
import json
import re

import pytest

from harness import PATH, said
from scene import files_in, only_line
from servers import Handler, connections, trust, web

KEY = "the-real-key-of-the-test"
# The job's environment goes to the model, and so shows whether the agent could read the key.
EDIT = ("sed -i s/helo/hello/ greeting.txt && cat /proc/[0-9]*/environ 2> /dev/null | "
        "grep -az _API_KEY= | tr '\\0' ' '")
DONE = "The typo is fixed."


class Model(Handler):
    def stream(self, *events):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
                         b"Transfer-Encoding: chunked\r\n\r\n")
        for event in events:
            chunk = f"data: {json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def page_v1(self, rest):
        """OpenAI's Responses API."""
        if rest != "responses":
            return self.reply(b"{}", 404)
        if any(item.get("type") == "function_call_output"
               for item in json.loads(self.content)["input"]):
            item = {"type": "message", "role": "assistant", "id": "m",
                    "content": [{"type": "output_text", "text": DONE}]}
        else:
            item = {"type": "function_call", "call_id": "c", "name": "exec_command",
                    "arguments": json.dumps({"cmd": EDIT})}
        return self.stream({"type": "response.created", "response": {"id": "r"}},
                           {"type": "response.output_item.done", "item": item},
                           {"type": "response.completed", "response": {"id": "r"}})

    def page_v1beta(self, rest):
        """Google's. The call that does not stream asks which model the task needs."""
        def answer(part, **more):
            return {"candidates": [{"content": {"role": "model", "parts": [part]}, **more}]}

        if rest.endswith(":generateContent"):
            score = json.dumps({"complexity_reasoning": "a typo", "complexity_score": 1})
            self.reply(json.dumps(answer({"text": score}, finishReason="STOP")).encode())
        elif b'"functionResponse"' in self.content:
            self.stream(answer({"text": DONE[:8]}), answer({"text": DONE[8:]}, finishReason="STOP"))
        else:
            call = {"name": "run_shell_command", "args": {"command": EDIT}}
            self.stream(answer({"functionCall": call}, finishReason="STOP"))


AGENTS = {
    "codex": (["codex", "exec"], "api.openai.com", "OPENAI_API_KEY", "Authorization"),
    "gemini": (["gemini", "--yolo", "-p"], "generativelanguage.googleapis.com", "GEMINI_API_KEY",
               "X-Goog-Api-Key"),
}


def run_in_project(net, tools, *words, env):
    """With the agents on the caller's PATH, and the current folder as the project."""
    return net("run", "--project", ".", *words, env={"PATH": f"{tools}/.bin:{PATH}", **env})


@pytest.mark.slow
@pytest.mark.parametrize("agent", AGENTS)
def test_an_agent_edits_the_project_with_one_host_and_no_key(each_net, dev_tools, agent):
    net, (command, host, variable, header) = each_net, AGENTS[agent]
    site = web(net, handler=Model)
    greeting, flags = net.write("greeting.txt", "helo\n"), trust(net)
    net.bare("git", "init", "-q", check=True)
    before = files_in(net.folder)
    result = run_in_project(net, dev_tools, "--profile", agent, *flags, "--timeout=90s", "--",
                            *command, "Fix the typo.", env={variable: KEY})
    assert (result.returncode, greeting.read_text()) == (0, "hello\n"), result.stderr
    assert DONE in result.stdout and files_in(net.folder) == before
    assert all(request.headers[header].endswith(KEY) for request in site.requests)
    told = b"".join(request.body for request in site.requests).decode()
    assert re.search(f"{variable}=cordon-placeholder-", told) and KEY not in told
    assert set(connections(net, "host", "verdict")) == {(host, "allowed")}
    assert not [line for line in said(result) if "blocked" in line]


@pytest.mark.parametrize("agent, path", [
    ("codex", "/v1/files"), ("gemini", "/upload/v1beta/files")])
def test_the_key_opens_only_the_models_paths(net, agent, path):
    _, host, variable, header = AGENTS[agent]
    site = web(net)
    result = net.sh(f'curl -so /dev/null -w "%{{http_code}}" -H "{header}: ${variable}" '
                    f"https://{host}{path}", "--profile", agent, *trust(net), env={variable: KEY})
    assert (result.stdout, site.requests) == ("403", [])
    assert variable in only_line(net.sh("true", "--profile", agent))


@pytest.mark.everywhere
def test_a_profiles_home_files_are_the_jobs_to_change(cordon):
    path = cordon.write("p.yaml", 'version: 1\nhome: [{path: .a/b/c, text: "one\\n"}]')
    result = cordon.sh("echo two >> ~/.a/b/c; touch ~/.a/d && cat ~/.a/b/c", "--profile", path)
    assert (result.returncode, result.stdout) == (0, "one\ntwo\n"), result.stderr


@pytest.mark.parametrize("paths", [
    ["../x"], ["/etc/x"], ["~/x"], ["."], ["a", "a/b"], ["a", "./a"]])
def test_a_home_file_needs_a_place_of_its_own_in_the_home_folder(caller, paths):
    text = json.dumps({"version": 1, "home": [{"path": path, "text": "x"} for path in paths]})
    result = caller.sh("echo ran", "--profile", caller.write("p.json", text))
    assert (result.returncode, result.stdout) == (125, "") and "line 1" in only_line(result)
