import numpy as np
import pytest
from implicit.cpu.als import AlternatingLeastSquares
from implicit.nearest_neighbours import CosineRecommender
from scipy.sparse import coo_matrix, csr_array, csr_matrix, save_npz
from threadpoolctl import threadpool_limits

from handsell.algorithms.fold_in import fold_in
from handsell.errors import BadInput
from handsell.model.versions import Versions
from handsell.service.home import open_store
from handsell.service.model_import import import_model
from handsell.settings import load_settings
from tests import shop
from tests.running import run
from tests.service.worlds import opened

IDS = sorted(item["item_id"] for item in shop.items())  # not the store's order
CONSTANTS = {"unobserved_weight": 0.1, "regularization": 1.0}


def imported(home, *files, **constants):
    settings = load_settings(home=home)
    with open_store(settings) as store:
        return import_model(store, settings, *files, **constants)


@pytest.fixture
def files(tmp_path):
    np.save(tmp_path / "factors.npy", np.random.default_rng(0).normal(size=(len(IDS), 5)))
    (tmp_path / "ids.txt").write_text("\n".join(IDS) + "\n\n")
    save_npz(tmp_path / "neighbours.npz", csr_array(np.roll(np.eye(len(IDS)), 100, axis=1)))
    return tmp_path / "factors.npy", tmp_path / "ids.txt", tmp_path / "neighbours.npz"


@pytest.mark.filterwarnings("ignore::implicit.utils.ParameterWarning")  # its cosine trips its own
def test_implicits_files_serve_with_implicits_own_fold_in(home, files):
    _, ids, neighbours = files
    pairs = {(int(row["user_id"][1:]), IDS.index(row["item_id"])) for row in shop.events()}
    matrix = csr_matrix(coo_matrix((np.ones(len(pairs)), tuple(zip(*pairs, strict=True)))))
    with threadpool_limits(1, "blas"):
        als = AlternatingLeastSquares(8, 5, alpha=10, iterations=5, num_threads=1, random_state=0)
        als.fit(matrix, show_progress=False)
    cosine = CosineRecommender(num_threads=1)
    cosine.fit(matrix, show_progress=False)
    als.save(home / "als.npz")
    cosine.save(neighbours)

    done = run(
        home, "models", "import", home / "als.npz", "--item-ids", ids, "--neighbours", neighbours
    )
    assert "is active" in done.stdout
    with opened(home) as served:
        assert {shop.aisle_of(item) for item in served.ids(user_id="u9", count=5)} == {"baking"}
        factors, keys = served.engine.model.arrays.factors, served.store.item_keys(IDS)
    ones = np.ones(matrix[9].nnz, np.float32)
    scores = factors.items[keys] @ fold_in(factors, keys[matrix[9].indices], ones, ones)
    assert scores == pytest.approx(als.item_factors @ als.recalculate_user(9, matrix[9]), abs=1e-3)


def test_plain_files_serve_from_an_empty_store(tmp_path, files):
    outcome = imported(tmp_path, *files, **CONSTANTS)
    assert "240 of the ids were new to the store." in outcome.manifest.notes
    with opened(tmp_path) as served:
        assert IDS[107] in served.ids(shelf="similar", item_ids=[IDS[7]], count=3)


@pytest.fixture(scope="module")
def untouched(copy_of_shop):
    return copy_of_shop()


def with_value(value):
    return lambda path: np.save(path, np.full((len(IDS), 2), value))


def with_wild_index(path):
    parts = dict(np.load(path))
    np.savez(path, **parts | {"indices": parts["indices"] + 10**6})


@pytest.mark.parametrize(
    ("file", "spoil", "cause"),
    [
        (0, with_value(np.nan), "not finite"),
        (0, with_value(-np.inf), "not finite"),
        (0, with_value(1e200), "values over"),
        (0, with_value(0), "only zeros"),
        (0, with_value("text"), "not real numbers"),
        (0, with_value(None), "not plain arrays"),
        (0, lambda path: np.save(path, np.ones((5, len(IDS)))), "5 rows"),
        (0, lambda path: np.save(path, np.ones(len(IDS))), r"shape \(240,\)"),
        (0, lambda path: path.write_bytes(path.read_bytes()[:500]), "Cannot read"),
        (0, lambda path: path.unlink(), "No such file"),
        (1, lambda path: path.write_text("\n".join([*IDS[1:], IDS[1]])), "2 times"),
        (1, lambda path: path.write_text("\n".join(map(str, range(240)))), "none of the ids"),
        (1, lambda path: path.write_text("\n".join([IDS[0], "", *IDS[2:]])), "Entry 2 of"),
        (2, lambda path: path.write_bytes(path.with_name("factors.npy").read_bytes()), "dense"),
        (2, lambda path: save_npz(path, csr_array(np.eye(3))), r"shape \(3, 3\)"),
        (2, lambda path: save_npz(path, csr_array(np.eye(240)) * np.nan), "not finite"),
        (2, with_wild_index, "Cannot read"),
    ],
)
def test_a_bad_file_is_named_and_changes_nothing(untouched, files, file, spoil, cause):
    spoil(files[file])
    with pytest.raises(BadInput, match=cause) as refusal:
        imported(untouched, *files, **CONSTANTS)
    assert files[file].name in str(refusal.value)
    assert len(Versions(untouched / "models").names()) == 1


@pytest.mark.parametrize("value", [None, -1, np.nan])
def test_plain_factors_need_sound_constants(untouched, files, value):
    with pytest.raises(BadInput, match="--regularization"):
        imported(untouched, *files, **CONSTANTS | {"regularization": value})
