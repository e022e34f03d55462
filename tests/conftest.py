import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from rulellm import Reasoner
from rulellm.cli import main
from rulellm.evaluate.synthetic import society
from rulellm.reason.checker import check_proof

DATA = Path(__file__).parent / "data"


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RULELLM_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def cases_index(tmp_path_factory):
    path = tmp_path_factory.mktemp("cases") / "index"
    Reasoner.build(DATA / "graph.tsv", labels=DATA / "labels.tsv", rules=DATA / "rules.pl").save(
        path
    )
    return path


@pytest.fixture(scope="session")
def cases(cases_index):
    return Reasoner.open(cases_index, llm=None)


@pytest.fixture(scope="session")
def example(_own_cache):
    return Reasoner.open("example", llm=None)


@pytest.fixture(scope="session")
def world():
    stated, true = society(900, 0.2, seed=7)
    return SimpleNamespace(kg=Reasoner.build(stated, llm=None), stated=set(stated), true=true)


@pytest.fixture
def write(tmp_path):
    def write(text, name="input.txt"):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.fixture
def cli(capsys):
    def run(*args):
        status = main([str(arg) for arg in args])
        out, err = capsys.readouterr()
        rows = [json.loads(line) for line in out.splitlines()] if "--json" in args else None
        return SimpleNamespace(status=status, out=out, err=err, rows=rows)

    return run


def stated_facts(kg):
    return {kg.graph.named(*fact) for fact in kg.graph.facts()}


def proven(kg, result):
    """Put every proof in a result through the independent checker, and return the result."""
    facts = stated_facts(kg)
    parts = [result, *getattr(result, "answers", []), *getattr(result, "claims", [])]
    for part in parts:
        assert part.proofs if getattr(part, "status", "") in ("stated", "inferred") else True
        for proof in getattr(part, "proofs", []):
            assert check_proof(proof.to_dict(), facts), proof
    return result


def ids(result):
    return [answer.id for answer in result.answers]
