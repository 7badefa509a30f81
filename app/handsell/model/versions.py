"""The models folder: its versions, which of them is active, and which are in use."""

import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from handsell.errors import Conflict, DamagedModel, NotFound

NAME_FORMAT = "%Y%m%dT%H%M%SZ"
NAME_PATTERN = r"\d{8}T\d{6}Z"


class Choice(BaseModel):
    """What active.json holds."""

    active: str | None = None
    pinned: bool = False
    held_back: str | None = None  # would have gone live but for the pin


class Versions:
    def __init__(self, folder: Path):
        self.folder = folder
        self._choice_file = folder / "active.json"
        self._leases = folder / ".in-use"

    def names(self) -> list[str]:
        """Oldest first."""
        names = (path.name for path in self.folder.glob("*"))
        return sorted(name for name in names if re.fullmatch(NAME_PATTERN, name))

    def path(self, version: str) -> Path:
        if version not in self.names():
            raise NotFound(f"There is no model {version!r}. `handsell models list` shows them.")
        return self.folder / version

    def choice(self) -> Choice:
        try:
            return Choice.model_validate_json(self._choice_file.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return Choice()
        except ValidationError:
            advice = "Run `handsell train`, or `handsell models activate` with a version."
            raise DamagedModel(f"{self._choice_file} is damaged. {advice}") from None

    def training(self) -> FileLock:
        """The store's own lock ends when its database restarts, and this one does not."""
        return FileLock(self.folder / ".training.lock")

    @contextmanager
    def drafting(self) -> Iterator[Path]:
        """A path to save a model to, unseen until `add`. Only one process drafts at a time."""
        self.folder.mkdir(parents=True, exist_ok=True)
        drafts = self.folder / ".drafts"
        with FileLock(self.folder / ".drafts.lock"):
            shutil.rmtree(drafts, ignore_errors=True)  # what a killed run left
            drafts.mkdir()
            try:
                yield drafts / "model"
            finally:
                shutil.rmtree(drafts, ignore_errors=True)

    def add(self, draft: Path) -> str:
        """Name a draft by the time, and later than every other version whatever the clock says."""
        moment = datetime.now(UTC)
        for newest in self.names()[-1:]:
            taken = datetime.strptime(newest, NAME_FORMAT).replace(tzinfo=UTC)
            moment = max(moment, taken + timedelta(seconds=1))
        return draft.rename(self.folder / moment.strftime(NAME_FORMAT)).name

    def offer(self, version: str) -> Choice:
        """Make a new version the active one, unless another is pinned."""
        with self._locked():
            choice = self._repairable_choice()
            if choice.pinned:
                return self._write(choice.model_copy(update={"held_back": version}))
            return self._write(Choice(active=version))

    def pin(self, version: str) -> Choice:
        with self._locked():
            return self._write(Choice(active=self.path(version).name, pinned=True))

    def unpin(self) -> Choice:
        """Never brings back the version that was rolled back: only one trained since."""
        with self._locked():
            choice = self.choice()
            return self._write(Choice(active=choice.held_back or choice.active))

    def prune(self, keep: int, rejected: set[str]) -> None:
        """Rejected versions are counted apart, so that a run of them leaves one to roll back to."""
        with self._locked():
            choice, names = self.choice(), self.names()
            sound = [name for name in names if name not in rejected]
            kept = {*sound[-keep:], *names[-1:], choice.active, choice.held_back}
            kept.update(self._versions_in_use())
            self._delete(set(names) - kept)

    def reset(self, choice: Choice, model: Path) -> None:
        """Start again from a backup's model: the others know a store that is no more."""
        with self._locked():
            self._write(Choice())
            self._delete(self.names())
            if choice.active:
                shutil.move(model, self.folder / choice.active)
            self._write(choice)

    @contextmanager
    def in_use(self, version: str = "any") -> Iterator[None]:
        """Hold off restoring, and the pruning of a version, for as long as this process lives."""
        with ExitStack() as held:
            with suppress(OSError), self._locked():  # a replica may mount the folder read-only
                lease = self._leases / f"{version}.{uuid.uuid4().hex}"
                held.callback(_remove, lease)
                held.enter_context(FileLock(lease, thread_local=False))
            yield

    @contextmanager
    def unused(self) -> Iterator[None]:
        """Keep servers from starting, or refuse if one is running."""
        with self._locked():
            if any(self._versions_in_use()):
                raise Conflict(f"Handsell is running on {self.folder.parent}. Stop it first.")
            yield

    def _versions_in_use(self) -> Iterator[str]:
        for lease in list(self._leases.glob("*")):
            try:
                FileLock(lease).acquire(blocking=False).lock.release()
            except Timeout:
                yield lease.stem
            else:
                _remove(lease)  # its holder was killed

    def _delete(self, names: Iterable[str]) -> None:
        """Renamed first, so that no version is ever seen half deleted."""
        for name in names:
            (self.folder / name).rename(self.folder / f".deleted-{uuid.uuid4().hex}")
        for deleted in self.folder.glob(".deleted-*"):
            shutil.rmtree(deleted, ignore_errors=True)

    def _repairable_choice(self) -> Choice:
        try:
            return self.choice()
        except DamagedModel:
            return Choice()

    def _locked(self) -> FileLock:
        return FileLock(self.folder / ".lock", is_singleton=True)

    def _write(self, choice: Choice) -> Choice:
        draft = self.folder / ".active.json"
        with draft.open("w") as file:
            print(choice.model_dump_json(indent=2), file=file, flush=True)
            os.fsync(file.fileno())
        draft.replace(self._choice_file)
        return choice


def _remove(lease: Path) -> None:
    with suppress(OSError):
        lease.unlink()
