"""Carries out steps, and keeps a record of them by which they can be taken back."""

import os
from contextlib import suppress

from msgspec import DecodeError, Struct, json

from tokenbook.setup import places
from tokenbook.setup.edits import AnyEdit
from tokenbook.usage.errors import TokenbookError
from tokenbook.usage.folders import data_folder


class Step(Struct):
    """Done wholly or not at all."""

    title: str
    edits: list[AnyEdit]
    start: list[list[str]] = []  # Commands to run after the edits.
    stop: list[list[str]] = []  # Commands to run before they are taken back.

    def is_in_place(self) -> bool:
        return all(edit.is_in(places.read(edit.place) or "") for edit in self.edits)


class _Before(Struct):
    """What an edit cannot tell from the text later. It holds nothing of the user's."""

    blank: bool
    end: str | None  # All of a blank text, else its last line feed, if any. None if there was no text.
    missing_folders: list[str]


class Entry(Struct):
    step: Step
    before: list[_Before]
    finished: bool = False


class Journal:
    def __init__(self) -> None:
        self._path = os.path.join(data_folder(), "setup.json")
        try:
            self.entries = json.decode(places.read(self._path) or "[]", type=list[Entry])
        except (DecodeError, UnicodeError):
            raise TokenbookError(f"{self._path}, the record of setup, is damaged. Delete it.") from None

    def find(self, title: str) -> Entry | None:
        return next((entry for entry in self.entries if entry.step.title == title), None)

    def do(self, step: Step) -> None:
        if earlier := self.find(step.title):
            self.undo(earlier)
        texts = [places.read(edit.place) for edit in step.edits]
        entry = Entry(step, list(map(_before, step.edits, texts)))
        self.entries.append(entry)
        self._save()  # First, so that a killed run can be taken back too.
        try:
            for edit, text in zip(step.edits, texts, strict=True):
                places.write(edit.place, edit.added_to(text or ""))
            for command in step.start:
                places.run(command)
        except (OSError, TokenbookError):
            self.undo(entry)
            raise
        entry.finished = True
        self._save()

    def undo(self, entry: Entry) -> bool:
        """Returns False, and leaves the step alone, if the user has changed what it wrote."""
        if is_ours := not is_changed(entry):
            for command in entry.step.stop:
                with suppress(TokenbookError):  # It fails if the job is not loaded.
                    places.run(command)
            for edit, before in reversed(list(zip(entry.step.edits, entry.before, strict=True))):
                _take_back(edit, before)
        self.entries.remove(entry)
        self._save()
        return is_ours

    def _save(self) -> None:
        os.makedirs(os.path.dirname(self._path), mode=0o700, exist_ok=True)  # The ledger's folder.
        text = json.format(json.encode(self.entries)).decode()
        places.write(self._path, text if self.entries else None)


def is_changed(entry: Entry) -> bool:
    texts = ((edit, places.read(edit.place)) for edit in entry.step.edits)
    return any(text is not None and not edit.is_in(text) for edit, text in texts)


def _before(edit: AnyEdit, text: str | None) -> _Before:
    blank = edit.is_blank(text or "")
    end = text if blank or not text else "\n" * text.endswith("\n")
    return _Before(blank, end, places.missing_folders(edit.place))


def _take_back(edit: AnyEdit, before: _Before) -> None:
    if (text := places.read(edit.place)) is not None:
        rest = edit.taken_from(text, ends_line=before.blank or bool(before.end))
        places.write(edit.place, before.end if before.blank and edit.is_blank(rest) else rest)
    for folder in before.missing_folders:
        with suppress(OSError):
            os.rmdir(folder)
