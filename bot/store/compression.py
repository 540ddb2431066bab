"""Compresses a revision against an earlier one, so that a small edit costs a few bytes. Part of the stored format."""

from zstandard import DICT_TYPE_RAWCONTENT, ZstdCompressionDict, ZstdCompressor, ZstdDecompressor

# The default level searches too little of the dictionary on pages above a megabyte.
COMPRESSION_LEVEL = 9


def compress(text: bytes, base: bytes | None = None) -> bytes:
    return ZstdCompressor(COMPRESSION_LEVEL, dict_data=_build_dictionary(base)).compress(text)


def decompress(data: bytes, base: bytes | None = None) -> bytes:
    return ZstdDecompressor(dict_data=_build_dictionary(base)).decompress(data)


def compress_revision(text: bytes, base: bytes | None) -> tuple[bytes, bool]:
    """Return the data and whether it needs `base`. Text that has drifted far from `base` becomes the next base."""
    standalone = compress(text)
    delta = compress(text, base) if base else standalone
    return (delta, True) if len(delta) < len(standalone) / 2 else (standalone, False)


def _build_dictionary(base: bytes | None) -> ZstdCompressionDict | None:
    return ZstdCompressionDict(base, dict_type=DICT_TYPE_RAWCONTENT) if base else None
