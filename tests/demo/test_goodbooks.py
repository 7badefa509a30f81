import pytest

from handsell.demo.goodbooks import download_goodbooks, find_goodbooks
from handsell.errors import BadInput, Unavailable
from tests.running import free_port
from tests.web.processes import serving

# From `git hash-object`.
BLOBS = {
    "books.csv": "250e278645e887353de7d09e1c1a54231bb23996",
    "ratings.csv": "592b9758d68140436935560a2f6a20818aaa7d06",
}


@pytest.fixture
def origin(tmp_path_factory):
    folder = tmp_path_factory.mktemp("origin")
    (folder / "books.csv").write_bytes(b"book_id\n1\n")
    (folder / "ratings.csv").write_bytes(b"user_id,book_id\n1,1\n")
    return folder


def test_the_files_are_downloaded_once(origin, tmp_path):
    with serving(origin) as url:
        files = download_goodbooks(tmp_path, print, url, BLOBS)
    assert files.events.read_bytes() == b"user_id,book_id\n1,1\n"
    assert download_goodbooks(tmp_path, print, url, BLOBS) == files  # with the server gone


def test_an_altered_file_is_refused_and_not_kept(origin, tmp_path):
    (origin / "ratings.csv").write_bytes(b"user_id,book_id\n1,2\n")
    with (
        serving(origin) as url,
        pytest.raises(Unavailable, match=r"ratings\.csv .* not the original"),
    ):
        download_goodbooks(tmp_path, print, url, BLOBS)
    assert [path.name for path in tmp_path.iterdir()] == ["books.csv"]


def test_a_failed_download_says_what_else_to_do(origin, tmp_path):
    with serving(origin) as url, pytest.raises(Unavailable, match=r"404.*--goodbooks DIR"):
        download_goodbooks(tmp_path, print, f"{url}/elsewhere", BLOBS)
    with pytest.raises(Unavailable, match=r"Cannot download.*--goodbooks DIR"):
        download_goodbooks(tmp_path, print, f"http://127.0.0.1:{free_port()}", BLOBS)


def test_a_folder_that_lacks_a_file_is_refused(origin):
    (origin / "ratings.csv").unlink()
    with pytest.raises(BadInput, match=r"no ratings\.csv"):
        find_goodbooks(origin)
