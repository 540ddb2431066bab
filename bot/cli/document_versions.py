"""Read files or directories as successive versions of the same documents."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from config.errors import InputError
from connectors.document import Document
from connectors.files.documents import read_document, read_documents
from connectors.files.input_file import InputFile


def read_versions(paths: Sequence[Path]) -> dict[str, list[Document]]:
    """Return the versions by document id, oldest first. A deleted document gets an empty version."""
    if len({path.is_dir() for path in paths if path.exists()}) > 1:
        raise InputError("The versions mix files and directories. Name only files, or only directories.")
    has_unique_names = len({path.name for path in paths}) == len(paths)
    versions: dict[str, list[Document]] = {}
    for index, path in enumerate(paths):
        documents = (
            read_documents(path)
            if path.is_dir()
            else [replace(read_document(InputFile.from_path(path)), id=paths[-1].name)]
        )
        documents_by_id = {document.id: document for document in documents}
        for document_id in {**versions, **documents_by_id}:
            document_versions = versions.setdefault(document_id, [Document(document_id)] if index else [])
            # An unreadable file keeps the text of its previous version.
            previous = document_versions[-1] if document_versions else Document(document_id)
            document = documents_by_id.get(document_id, Document(document_id, previous.title))
            if document.notes and not document.sections:
                document = replace(previous, notes=document.notes)
            document_versions.append(
                replace(document, version=path.name if has_unique_names else str(path), modified="")
            )
    return versions


def merge_versions(versions: Sequence[Document]) -> Document:
    """Return one document with the sections of all `versions`, so that a search also finds removed text."""
    sections = dict.fromkeys(section for version in versions for section in version.sections)
    notes = tuple(note for version in versions for note in version.notes)
    return replace(versions[-1], sections=tuple(sections), notes=notes)
