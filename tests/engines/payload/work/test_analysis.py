"""Run by pytest inside a container."""

import multiprocessing
from multiprocessing import shared_memory

import pytest


def test_pandas_and_matplotlib(tmp_path):
    import matplotlib.pyplot
    import pandas

    (tmp_path / "sales.csv").write_text("shop,sold\na,1\nb,5\na,3\n")
    totals = pandas.read_csv(tmp_path / "sales.csv").groupby("shop").sold.sum()
    assert totals.to_dict() == {"a": 4, "b": 5}

    totals.plot.bar(color="red").figure.savefig(tmp_path / "plot.png")
    pixels = matplotlib.pyplot.imread(tmp_path / "plot.png")
    assert (pixels == (1, 0, 0, 1)).all(axis=2).mean() > 0.1


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_pool(method):
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert pool.map(abs, [-1, -2, -3]) == [1, 2, 3]


def fill(name):
    memory = shared_memory.SharedMemory(name)
    memory.buf[0] = 42


def test_shared_memory():
    memory = shared_memory.SharedMemory(create=True, size=1)
    child = multiprocessing.Process(target=fill, args=[memory.name])
    child.start()
    child.join()
    assert memory.buf[0] == 42
    memory.unlink()
