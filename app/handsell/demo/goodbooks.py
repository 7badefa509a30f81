"""goodbooks-10k, by Zygmunt Zając (CC BY-SA 4.0): six million ratings from Goodreads."""

import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path

import httpx

from handsell.demo import Files
from handsell.errors import BadInput, Unavailable
from handsell.tables.replacing import replacing

COMMIT = "6dd165b555a7b47b2dd36743a425776e641ff50c"
SOURCE = f"https://raw.githubusercontent.com/zygmuntz/goodbooks-10k/{COMMIT}"
BLOBS = {
    "books.csv": "d694afdf5f555b51c1128c6ff562b6e54a7f75e3",
    "ratings.csv": "0d245a10acfe3c89b2e4004cdbc805b99771ac5d",
}
BY_HAND = "Or put books.csv and ratings.csv in a folder, and run `handsell demo --goodbooks DIR`."


def find_goodbooks(folder: Path) -> Files:
    files = Files(folder / "books.csv", folder / "ratings.csv")
    for path in files:
        if not path.is_file():
            raise BadInput(f"There is no {path.name} in {folder}.")
    return files


def download_goodbooks(
    folder: Path,
    progress: Callable[[str], None],
    source: str = SOURCE,
    blobs: Mapping[str, str] = BLOBS,
) -> Files:
    """Fetch the files that the folder lacks. Each takes its name only once its hash is right."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, blob in blobs.items():
        if (folder / name).exists():
            continue
        progress(f"Downloading {source}/{name}")
        content = _fetch(f"{source}/{name}")
        if _git_blob_hash(content) != blob:
            raise Unavailable(f"The {name} that arrived is not the original. Try again. {BY_HAND}")
        with replacing(folder / name) as file:
            file.write(content)
    return find_goodbooks(folder)


def _fetch(url: str) -> bytes:
    try:
        reply = httpx.get(url, follow_redirects=True, timeout=30)
    except httpx.HTTPError as error:
        raise Unavailable(f"Cannot download {url}: {error}. Try again. {BY_HAND}") from None
    if not reply.is_success:
        raise Unavailable(f"{url} answered {reply.status_code}. Try again. {BY_HAND}")
    return reply.content


def _git_blob_hash(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()
