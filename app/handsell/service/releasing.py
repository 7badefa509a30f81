"""From a trained model to the active version: saving, checking, activating and pruning."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from handsell.catalog.catalog import Catalog
from handsell.errors import Conflict, DamagedModel
from handsell.model import folder
from handsell.model.manifest import Manifest
from handsell.model.model import Model
from handsell.model.versions import Choice, Versions
from handsell.settings import Settings
from handsell.store import Store


class Outcome(NamedTuple):
    version: str
    manifest: Manifest
    choice: Choice

    @property
    def live(self) -> bool:
        return self.choice.active == self.version


def release(model: Model, store: Store, settings: Settings) -> Outcome:
    """Save a new version. It goes live unless it fails its checks or another is pinned."""
    versions = Versions(settings.models_folder)
    with versions.drafting() as draft:
        folder.save(model, draft, store_id=store.id)
        manifest = folder.load(draft).manifest
        version = versions.add(draft)
        choice = versions.choice() if manifest.fault() else versions.offer(version)
    rejected = {name for name in versions.names() if fault_of(versions, name)}
    versions.prune(settings.training.versions_kept, rejected)
    return Outcome(version, manifest, choice)


def fault_of(versions: Versions, version: str) -> str | None:
    """Why a version must not go live, as far as its manifest tells."""
    try:
        return folder.read_manifest(versions.folder / version).fault()
    except DamagedModel as damage:
        return str(damage)


def roll_back(versions: Versions, version: str) -> None:
    """Check a version as a server would, then make it the active one and pin it."""
    try:
        fault = folder.load(versions.path(version)).manifest.fault()
    except DamagedModel as damage:
        fault = str(damage)
    if fault:
        raise Conflict(f"Model {version} cannot go live: {fault}")
    versions.pin(version)


def load_for_store(versions: Versions, version: str, store: Store, catalog: Catalog) -> Model:
    """A model from another store has its items registered here, and takes this store's keys."""
    model = folder.load(versions.folder / version)
    ids = catalog.ids.first(model.item_count)
    if model.manifest.store_id == store.id and model.item_ids == list(ids):
        return replace(model, item_ids=ids)  # so that the worker holds them once
    keys = store.item_keys(model.item_ids, create=True)
    if model.manifest.store_id == store.id and (keys == np.arange(len(keys))).all():
        return model  # only the catalogue was behind
    return model.renumbered(keys)
