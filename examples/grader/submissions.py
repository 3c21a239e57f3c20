"""Makes up a class for grader.py: python3 submissions.py FOLDER COUNT.

Each name ends in its kind. Even with no sandbox, the worst stop after 30 s or at 512 MiB.
"""
import sys
from pathlib import Path

SOURCES = {
    "right": "for line in open(0):\n    print(sum(map(int, line.strip().lstrip('-'))))\n",
    "wrong": "for line in open(0):\n    print(abs(int(line)) % 9)\n",
    "crashing": "for line in open(0):\n    print(sum(map(int, line)))\n",
    "looping": "import time\nwhile time.process_time() < 30:\n    pass\n",
    "hungry": "table = [b'x' * 2 ** 20 * 8 for _ in range(64)]\n",
}
HUNDRED = ["right"] * 70 + ["wrong"] * 22 + ["crashing"] * 5 + ["looping"] + ["hungry"] * 2


def main() -> None:
    folder, count = Path(sys.argv[1]), int(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        kind = HUNDRED[number * 37 % 100]
        (folder / f"{number:04}-{kind}.py").write_text(SOURCES[kind])


if __name__ == "__main__":
    main()
