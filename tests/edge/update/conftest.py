import pytest

from drivenorm.update import install, selftest
from standins.releases import FileHost, Publisher


@pytest.fixture
def repo(tmp_path):
    return Publisher(tmp_path)


@pytest.fixture
def host(repo):
    with FileHost(repo.path) as server:
        yield server


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def update(cli, repo, store, monkeypatch):
    """`drivenorm update`. The self-test's own process costs a second, so it is on request."""

    def run(*flags, source=repo.path, root=repo.root, is_isolated=False):
        self_test = selftest.self_test if is_isolated else selftest._try_bundle
        monkeypatch.setattr(install, "self_test", self_test)
        places = "--from", source, "--root", root, "--store", store
        return cli("update", *places, "--deadline", 600, *flags)

    return run


@pytest.fixture
def status(cli, store):
    return lambda: cli("model", "status", "--store", store, "--json").json[0]
