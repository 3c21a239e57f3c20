"""A day's work on a project, against the same with no sandbox."""
import os
import shutil
import subprocess
from pathlib import Path

from timing import cordon, interleaved, report, seconds

ROUNDS = 7
MODULES = 60
PACKAGES = ["vite@7", "vitest@3", "typescript@5", "react@19", "react-dom@19", "@types/react@19"]
COMMIT = "date +%N >> notes.txt && git -c user.name=B -c user.email=b@example.com commit -qam Edit"


def shell(script: str, folder: Path) -> str:
    return subprocess.run(["sh", "-ec", script], cwd=folder, check=True, text=True,
                          stdout=subprocess.PIPE).stdout.strip()


def make_project(top: Path, files: dict[str, str]) -> Path:
    for name, text in {**files, "notes.txt": ""}.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)
    return top


def compare(what: str, project: Path, script: str, *flags: str) -> None:
    """Each side has a checkout of its own, and keeps what its last round built."""
    shell("git init -q; git add .; git -c user.name=B -c user.email=b@example.com commit -qm Start",
          project)
    bare = Path(shutil.copytree(project, f"{project}-bare", symlinks=True))
    work = f"{script} && {COMMIT}"
    commands = {"cordon": cordon("run", f"--project={project}", *flags, "--", "sh", "-c", work),
                "no sandbox": ["/bin/sh", "-c", f"cd {bare} && {work}"]}
    interleaved(commands, 1)
    report(what, interleaved(commands, ROUNDS, os.sync), "1.15")


def node(scratch: Path) -> None:
    files = {f"src/part{n}.tsx": f"export const Part{n} = ({{ to }}: {{ to: number }}) => "
                                 f"<p>{{to + {n}}}</p>;\n" for n in range(MODULES)}
    files |= {f"src/part{n}.test.ts": f'import {{ expect, test }} from "vitest";\n'
                                      f'import {{ Part{n} }} from "./part{n}";\n'
                                      f'test("adds", () => expect(Part{n}({{ to: 1 }})'
                                      f".props.children).toBe({n + 1}));\n" for n in range(8)}
    project = make_project(scratch / "node", files | {
        "src/main.ts": "".join(f'import {{ Part{n} }} from "./part{n}";\nconsole.log(Part{n});\n'
                               for n in range(MODULES)),
        "index.html": '<!doctype html>\n<script type="module" src="/src/main.ts"></script>\n',
        "tsconfig.json": '{"compilerOptions": {"jsx": "react-jsx", "module": "preserve", '
                         '"target": "es2022", "strict": true, "skipLibCheck": true}}',
        "package.json": '{"private": true, "type": "module"}',
        ".gitignore": "node_modules\ndist\n"})
    cache, quiet = scratch / "npm-cache", "--no-audit --no-fund --loglevel=error"
    os.environ["npm_config_cache"] = str(cache)
    shell(f"npm install {quiet} {' '.join(PACKAGES)}; npm ci {quiet}; rm -r node_modules", project)
    seconds(cordon("run", f"--project={project}", "--cache=npm", f"--mount={cache}:/opt/seed", "--",
                   "cp", "-r", "/opt/seed/_cacache", "/home/job/.npm"))
    registry = shell("npm config get registry", project)
    compare("Node: npm ci, tsc, Vite, Vitest", project,
            f"npm ci --offline --registry {registry} {quiet} && npx tsc --noEmit && "
            "npx vite build && npx vitest run", "--cache=npm")


def python(scratch: Path) -> None:
    files = {f"app/part{n}.py": f"def add(to: int) -> int:\n    return to + {n}\n"
             for n in range(MODULES)}
    files |= {f"test_part{n}.py": f"import unittest\nfrom app.part{n} import add\n\n\n"
                                  "class Test(unittest.TestCase):\n    def test_adds(self):\n"
                                  f"        self.assertEqual(add(1), {n + 1})\n"
              for n in range(MODULES)}
    project = make_project(scratch / "python", files | {
        "app/__init__.py": "", ".gitignore": ".venv\nbuild\ndist\n*.egg-info\n__pycache__\n",
        "pyproject.toml": '[project]\nname = "app"\nversion = "1"\n'
                          '[tool.setuptools]\npackages = ["app"]\n'})
    pip = ".venv/bin/pip -q --no-cache-dir"
    compare("Python: venv, pip, a wheel, unittest", project,
            f"/usr/bin/python3 -m venv --clear .venv && {pip} install --no-index --find-links "
            f"/usr/share/python-wheels wheel && {pip} wheel --no-index --no-build-isolation "
            "-w dist . && .venv/bin/python -m unittest")


def rust(scratch: Path) -> None:
    part = ("use std::collections::BTreeMap;\n#[derive(Debug, Clone, Default, PartialEq)]\n"
            "pub struct Count(BTreeMap<String, u64>);\npub fn count(text: &str) -> Count {\n"
            "    let mut all = Count::default();\n    for word in text.split(' ') {\n"
            "        *all.0.entry(word.into()).or_default() += 1;\n    }\n    all\n}\n"
            '#[test]\nfn counts() { assert_eq!(count("a b a").0["a"], 2); }\n')
    modules = range(4 * MODULES)
    project = make_project(scratch / "rust", {f"src/part{n}.rs": part for n in modules} | {
        "src/main.rs": "".join(f"mod part{n};\n" for n in modules) + "fn main() {\n"
                       + "".join(f'println!("{{:?}}", part{n}::count("a"));\n' for n in modules)
                       + "}\n",
        "Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n',
        ".gitignore": "target\n"})
    compare("Rust: cargo build and test, from clean", project,
            "cargo clean && cargo build && cargo test", "--cache=cargo")


def one_edit(scratch: Path) -> None:
    """100,000 files of 1K, and five of 1G that are holes."""
    top = scratch / "large"
    for number in range(100_000):
        folder = top / str(number // 3000) / str(number // 100)
        if number % 100 == 0:
            folder.mkdir(parents=True)
        (folder / f"{number}.{['txt', 'py'][number % 2]}").write_text(200 * "line\n")
    shell("touch notes.txt; for n in 1 2 3 4 5; do truncate -s 1G data$n; done; sync", top)
    commands = {"cordon": cordon("run", f"--project={top}", "--", "sh", "-c", "echo >> notes.txt"),
                "find": ["/usr/bin/find", str(top), "-size", "+2G"]}
    interleaved(commands, 1)
    report("one edit among 100,000 files and 5G", interleaved(commands, 9), "4")
    words = commands["cordon"]
    usage = os.wait4(os.posix_spawn(words[0], words, os.environ), 0)[2]
    print(f"{'its largest process':<44} {usage.ru_maxrss >> 10} MiB; target 64")


def main(scratch: Path) -> None:
    for each in one_edit, node, python, rust:
        each(scratch)
