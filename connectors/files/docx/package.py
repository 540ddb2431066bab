"""Access to the XML parts of an Office package, with all tracked changes accepted."""

import posixpath
from dataclasses import dataclass
from zipfile import ZipFile

from lxml import etree

from config.errors import InputError

Element = etree._Element

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
R = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"

_MARKUP_COMPATIBILITY = "{http://schemas.openxmlformats.org/markup-compatibility/2006}"
_STRICT_NAMESPACES = {
    b"http://purl.oclc.org/ooxml/wordprocessingml/main": W[1:-1].encode(),
    b"http://purl.oclc.org/ooxml/officeDocument/relationships": R[1:-1].encode(),
}
_FORMAT_CHANGE_TAGS = [f"{W}{name}PrChange" for name in ("p", "r", "tc", "tr", "tbl", "sect")]


@dataclass(frozen=True, slots=True)
class Relationship:
    kind: str
    target: str  # a part name, or an external URL
    external: bool


class PackagePart:
    def __init__(self, archive: ZipFile, name: str, file_name: str) -> None:
        self._archive, self._name, self._file_name = archive, name, file_name
        directory, base = posixpath.split(name)
        self.relationships = {}
        for entry in self._parse_xml(posixpath.join(directory, "_rels", f"{base}.rels")):
            target, external = entry.get("Target", ""), entry.get("TargetMode") == "External"
            if not external:
                target = posixpath.normpath(posixpath.join(directory, target)).lstrip("/")
            kind = entry.get("Type", "").rpartition("/")[2]
            self.relationships[entry.get("Id", "")] = Relationship(kind, target, external)

    def get_related_part(self, kind: str) -> "PackagePart":
        """Return the related part of type `kind`, or an empty part if there is none."""
        names = (related.target for related in self.relationships.values() if related.kind == kind)
        return PackagePart(self._archive, next(names, "missing"), self._file_name)

    def read(self, name: str) -> bytes:
        try:
            return self._archive.read(name)
        except KeyError:
            return b""

    def parse_root(self) -> Element:
        root = self._parse_xml(self._name)
        _accept_changes(root)
        return root

    def _parse_xml(self, name: str) -> Element:
        data = self.read(name) or b"<missing/>"
        for strict, transitional in _STRICT_NAMESPACES.items():
            data = data.replace(strict, transitional)
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
        try:
            return etree.fromstring(data, parser)
        except etree.XMLSyntaxError as error:
            if "depth" in str(error):
                raise InputError(f"{self._file_name} nests its tables or boxes too deeply. Flatten them.") from None
            raise


def get_local_name(element: Element) -> str:
    """Return the tag of `element` without its namespace."""
    return element.tag.rpartition("}")[2]


def get_property(parent: Element | None, *path: str) -> str:
    """Return the value of the property at `path`, such as pPr/pStyle, or an empty string if unset."""
    element = find_child(parent, *path)
    return "" if element is None else element.get(f"{W}val", "on")


def find_child(parent: Element | None, *path: str) -> Element | None:
    for name in path:
        if parent is None:
            break
        parent = next(parent.iterchildren(W + name), None)
    return parent


def is_on(value: str) -> bool:
    return value not in ("", "0", "false", "off")


def _accept_changes(root: Element) -> None:
    # A text box is stored twice, for new and for old versions of Word.
    etree.strip_elements(root, *_FORMAT_CHANGE_TAGS, f"{_MARKUP_COMPATIBILITY}Fallback")
    for removal in list(root.iter(f"{W}del", f"{W}moveFrom", f"{W}cellDel")):
        chain = [removal, *removal.iterancestors()][:4]
        parent_tag = chain[1].tag
        if parent_tag in (f"{W}trPr", f"{W}tcPr"):
            chain[3].remove(chain[2])
        elif parent_tag != f"{W}rPr":
            chain[1].remove(removal)
    for mark in list(root.iter(f"{W}del", f"{W}moveFrom")):
        paragraph = next(mark.iterancestors(f"{W}p"), None)
        if paragraph is not None:
            _join_with_next(paragraph)


def _join_with_next(paragraph: Element) -> None:
    """Merge the remaining text of `paragraph`, whose paragraph mark was deleted, into the next paragraph."""
    following = next(paragraph.itersiblings(f"{W}p", f"{W}tbl", f"{W}sdt"), None)
    if following is not None and following.tag == f"{W}p":
        following[:0] = [part for part in paragraph if part.tag != f"{W}pPr"]
    elif next(paragraph.iter(f"{W}t", f"{W}drawing", f"{W}fldChar"), None) is not None:
        return
    paragraph.clear()
