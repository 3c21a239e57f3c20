"""`cordon assess` refuses an input that holds a secret, and repeats none of it."""
import base64
import json
import random

import pytest
from mnemonic import Mnemonic

from assessing import ask, decide, request, seen
from harness import ROOT

BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
EXAMPLE = (ROOT / "examples/assess/proceed.yaml").read_text()


def drawn(count, alphabet=BASE58):
    return "".join(random.Random(count).choices(alphabet, k=count))


def phrase(words, seed=0):
    return Mnemonic("english").to_mnemonic(random.Random(seed).randbytes(words // 3 * 4))


def escaped(text):
    return "".join(f"\\u{ord(character):04x}" for character in text)


TOKEN, PHRASE, HEX = "ghp_" + drawn(36), phrase(12), drawn(64, "0123456789abcdef")
# Its words are on the list, and its checksum is wrong.
MISTYPED = " ".join(reversed(PHRASE.split()))

# The secret, and the words around it.
SECRETS = {
    "token": (TOKEN, "it printed {}"),
    "token in base64": (base64.b64encode(TOKEN.encode()).decode(), "{}"),
    "token in a URL": (TOKEN.replace("_", "%5F"), "https://example.com/?t={}"),
    "key block": (drawn(64), "-----BEGIN OPENSSH PRIVATE " + "KEY-----\n{}\n"),
    "wallet key": (HEX, "the private key is 0x{}"),
    "extended key": ("xprv" + drawn(107), "{}"),
    "import format": ("5J" + drawn(49), "found {} there"),
    "password": ("tulip7Garden", "the password is {}"),
    "login": ("tulip7Garden", "postgres://app:{}@db.example/app"),
    "cookie": (drawn(32), "Cookie: theme=dark; login={}"),
    "session id": (HEX[:32], "JSESSIONID={}"),
    "bearer": (drawn(40), "Authorization: Bearer {}"),
    "phrase": (PHRASE, "my words: {}"),
    "mistyped phrase": (MISTYPED, "{}"),
    "repetitive phrase": (Mnemonic("english").to_mnemonic(bytes(16)), "{}"),
    "patterned phrase": (Mnemonic("english").to_mnemonic(b"\x7f" * 32), "{}"),
    "numbered phrase": ("\n".join(f"{n}. {word.title()}"
                                  for n, word in enumerate(phrase(24).split(), 1)), "{}"),
}

PLACES = {
    "comment": lambda secret: f"{EXAMPLE}# {secret}\n",
    "key": lambda secret: json.dumps({**request(), secret: 1}),
    "choice": lambda secret: json.dumps(request(action__impact=secret)),
    "repeated key": lambda secret: f'{{"{escaped(secret)}": 1, "{escaped(secret)}": 2}}',
    "escaped": lambda secret: json.dumps(request(target__name="@")).replace("@", escaped(secret)),
    "after a syntax error": lambda secret: f'{{"a" 1, "b": "{escaped(secret)}"',
    "alias": lambda secret: f"version: *{secret}\n",
    "folded": lambda secret: f'version: 1\n? "{secret[:9]}\\\n  {secret[9:]}"\n: 1\n',
    "after a bad byte": lambda secret: b"a: \xff\nb: " + secret.encode(),
    "UTF-16": lambda secret: f"{EXAMPLE}# {secret}\n".encode("utf-16"),
    "report": lambda secret: json.dumps(
        request(evidence=[{"schema": "cordon.record/1", "stdout": {"tail": secret}}])),
}


def assert_refused(caller, document, secret):
    assert decide(caller, document)["rules"] == ["secret"]
    for flags in [], ["--json"]:
        result = ask(caller, document, *flags)
        shown = result.stdout + result.stderr
        assert not any(secret[at:at + 10] in shown for at in range(len(secret) - 9))
    assert not caller.state.exists()


@pytest.mark.parametrize("name", SECRETS)
def test_each_kind_is_refused(caller, name):
    secret, around = SECRETS[name]
    assert_refused(caller, request(evidence=[seen(observed=around.format(secret))]), secret)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("secret", [TOKEN, PHRASE], ids=["token", "phrase"])
def test_no_place_hides_a_secret(caller, place, secret):
    assert_refused(caller, PLACES[place](secret), secret)


@pytest.mark.parametrize("value, secret", [
    (MISTYPED.split(), MISTYPED),
    ([{"position": n, "text": word} for n, word in enumerate(PHRASE.split())], PHRASE),
    ({"db_password": "tulipgarden"}, "tulipgarden"),
    ({"name": "DB_PASSWORD", "value": "tulipgarden"}, "tulipgarden"),
    (["psql", "--password", "tulipgarden"], "tulipgarden"),
    ({"session": HEX[:32]}, HEX[:32]),
])
def test_a_secret_that_only_the_structure_shows_is_refused(caller, value, secret):
    assert_refused(caller, request(evidence=[{"schema": "cordon.record/1", "x": value}]), secret)


@pytest.mark.parametrize("words", [12, 15, 18, 21, 24])
def test_real_phrases_of_each_length_are_refused(caller, words):
    assert not Mnemonic("english").check(MISTYPED)
    for seed in range(10):
        assert decide(caller, f"{EXAMPLE}# {phrase(words, seed)}\n")["decision"] == "refuse"


@pytest.mark.parametrize("text", [
    "The job read a seed phrase, a private key and the session cookie; the password is unknown.",
    "They will never know that this old machine can still run any code you want",
    " ".join(PHRASE.split()[:11]) + ".",
    "GITHUB_TOKEN=${GITHUB_TOKEN} and Authorization: Bearer <token>",
    " ".join(random.Random(0).choices(["check", "pass", "skip", "test"], k=300)),
    "DB_PASSWORD=[masked: password]",
    f"the private key sha256:{HEX} was in the image",
    f"commit {HEX[:40]}, session id 20270105-100000-{HEX[:10]}",
])
def test_talk_of_secrets_is_not_a_secret(caller, text):
    assert decide(caller, request(evidence=[seen(observed=text)]))["decision"] == "proceed"


def test_ordinary_english_is_no_seed_phrase(caller):
    pages = [ROOT / "LICENSE", *sorted((ROOT / "docs").rglob("*.md"))]
    prose = " ".join(word for page in pages for word in page.read_text().split() if word.isalpha())
    report = {"schema": "cordon.record/1", "stdout": {"tail": prose}}
    assert len(prose) > 50000
    assert "secret" not in decide(caller, request(evidence=[report]))["rules"]
