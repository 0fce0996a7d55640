import bz2
import gzip
import io
import lzma
import sys
import tarfile
import zipfile

import pytest

from diagnosis.intake import Document, Unreadable, limits, unpack
from diagnosis.intake.decoding import SNIFF_BYTES
from diagnosis.intake.unpacking import BLOCK_BYTES
from tests.diagnosis.support import tar_of

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

XID = b"NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.\n"


def opened(data, name="upload"):
    """Each file's text, or the reason that it was skipped."""
    return {
        item.name: b"".join(item.chunks()) if isinstance(item, Document) else item.reason
        for item in unpack(name, io.BytesIO(data))
    }


def zip_of(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd.compress])
def test_compression_is_known_by_content(compress):
    assert opened(compress(XID)) == {"upload": XID}


def test_every_member_of_a_concatenated_gzip_is_read():
    assert opened(gzip.compress(b"first\n") + gzip.compress(XID)) == {"upload": b"first\n" + XID}


def test_every_frame_of_a_parallel_zstd_is_read():
    skipped = b"\x50\x2a\x4d\x18\x04\0\0\0size"
    frames = skipped + zstd.compress(b"first\n") + skipped + zstd.compress(XID)
    assert opened(frames) == {"upload": b"first\n" + XID}


def test_a_tar_in_zstd_is_opened():
    tar = gzip.decompress(tar_of({"kern.log": XID}))
    assert opened(zstd.compress(tar)) == {"upload/kern.log": XID}


def test_a_zstd_that_claims_a_huge_window_is_not_given_it():
    frame = b"\x28\xb5\x2f\xfd\x00" + bytes([21 << 3]) + b"\x11\0\0a\n"
    assert opened(frame.replace(bytes([21 << 3]), b"\0")) == {"upload": b"a\n"}
    assert "damaged" in opened(frame)["upload"]


def test_a_zstd_bomb_is_refused():
    with pytest.raises(Unreadable, match="archive bomb"):
        opened(zstd.compress(b"filler\n" * (limits.EXPANSION_GRACE_BYTES // 6)))


@pytest.mark.parametrize("compress", [gzip.compress, zstd.compress])
def test_a_cut_off_file_keeps_what_came_before_the_cut(compress):
    text = b"".join(b"line %d\n" % (n * 7919) for n in range(50_000))
    items = unpack("log", io.BytesIO(compress(text)[:-20_000]))
    assert b"".join(next(items).chunks()).startswith(text[:100_000])
    assert "cut off" in next(items).reason


def test_archives_open_inside_each_other():
    inner = zip_of({"logs/kern.log.gz": gzip.compress(XID)})
    assert opened(tar_of({"./a.zip": inner})) == {"upload/a.zip/logs/kern.log.gz": XID}


def test_nesting_stops_at_its_limit():
    data = XID
    for _ in range(limits.MAX_NESTING + 2):
        data = gzip.compress(data)
    assert "too many levels" in opened(data)["upload"]


@pytest.mark.parametrize("pack", [tar_of, zip_of])
@pytest.mark.parametrize("path", ["../outside.txt", "/etc/outside.txt", "a\\..\\..\\outside.txt"])
def test_a_path_that_escapes_is_skipped_and_the_rest_is_read(pack, path):
    files = opened(pack({path: b"text\n", "ok.txt": XID}))
    assert files.pop("upload/ok.txt") == XID
    assert list(files.values()) == ["Its path points outside the archive."]


def test_a_link_is_not_followed():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, "elsewhere"
        archive.addfile(link)
    assert "not followed" in opened(buffer.getvalue())["upload/link"]


def test_a_gzip_bomb_is_refused():
    with pytest.raises(Unreadable, match="archive bomb"):
        opened(gzip.compress(b"a\n" * (1 << 22)) * 200)


def test_a_zip_bomb_is_skipped_unread():
    assert "bomb" in opened(zip_of({"big.txt": b"a\n" * (20 << 20)}))["upload/big.txt"]


def test_a_declared_size_past_the_limit_is_refused():
    member = tarfile.TarInfo("huge.log")
    member.size = limits.MAX_UNPACKED_BYTES + 1
    with pytest.raises(Unreadable, match="unpacks to more than"):
        opened(member.tobuf() + XID)


@pytest.mark.parametrize(
    ("limit", "data", "message"),
    [("MAX_TEXT_BYTES", XID, "MiB of text"), ("MAX_FILES", tar_of({"a": XID, "b": XID}), "files")],
)
def test_a_limit_refuses_the_upload_by_name(monkeypatch, limit, data, message):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(Unreadable, match=f"upload holds more than .*{message}"):
        opened(data)


def test_a_damaged_zip_is_refused():
    with pytest.raises(Unreadable, match="damaged zip"):
        opened(zip_of({"a": XID})[:-30])


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf \r\n", "empty"),
        (b"\x89PNG\r\n\x1a\n", "image"),
        (bytes(range(256)) * 8, "binary"),
        (b"\0" * 4096, "binary"),
    ],
)
def test_what_is_not_text_is_skipped_with_the_reason(data, why):
    assert why in opened(data)["upload"]


@pytest.mark.parametrize(
    ("data", "text"),
    [
        ("a é\r\nb".encode("utf-16-le"), "a é\nb\n"),
        ("a\u00a0é\n".encode("cp1252"), "a é\n"),
        ("a \x1b[1mb\x1b[0m ✓\n".encode(), "a b ✓\n"),
        ("80 °C, José\n".encode("cp1252"), "80 °C, José\n"),
        ("é b\n".encode("utf-16"), "é b\n"),
        ("a é\n".encode("utf-32"), "a é\n"),
        ("Не найден драйвер видеокарты\n".encode("cp1251"), "Не найден драйвер видеокарты\n"),
        ("无法加载显卡驱动程序\n".encode("gbk"), "无法加载显卡驱动程序\n"),
        ("é cut off in a ✓".encode()[:-1], "é cut off in a \ufffd\n"),
        (b"a\rb\rc\r", "a\nb\nc\n"),
        (b"10%\r90%\nnext\nlast\n", "10% 90%\nnext\nlast\n"),
        (b"before a crash\n" + b"\0" * 900 + b"after\n", "before a crash\nafter\n"),
    ],
)
def test_text_is_stored_as_utf8_with_an_editors_line_numbers(data, text):
    assert opened(data) == {"upload": text.encode()}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("offset", [SNIFF_BYTES - 1, BLOCK_BYTES - 1, 2 * BLOCK_BYTES + 5])
def test_a_first_accent_may_come_late_and_on_the_edge_of_a_block(encoding, offset):
    text = (XID.decode() * (offset // len(XID) + 1))[:offset] + "é by José\n" + XID.decode()
    assert opened(text.encode(encoding)) == {"upload": text.encode()}


def test_a_zip_of_too_many_files_is_refused_before_any_is_read(monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILES", 2)
    with pytest.raises(Unreadable, match="more than 2 files"):
        next(unpack("upload", io.BytesIO(zip_of({"a": XID, "b": XID, "c": XID}))))


def test_a_secret_in_a_file_name_is_redacted():
    assert list(opened(XID, name="log?token=abc123xyz")) == ["log?token=[secret-1]"]


def test_a_damaged_zip_inside_an_archive_is_skipped_and_the_rest_is_read():
    packed = tar_of({"cut.zip": zip_of({"a.txt": "one"})[:-30], "b.txt": "two"})
    assert opened(packed) == {
        "upload/cut.zip": "It is a cut-off or damaged zip.",
        "upload/b.txt": b"two\n",
    }


def test_a_zips_folders_and_desktop_clutter_are_passed_over():
    assert opened(zip_of({"logs/": "", "__MACOSX/logs/._a.txt": "x", "logs/a.txt": "one"})) == {
        "upload/logs/a.txt": b"one\n"
    }


def test_an_encrypted_member_is_skipped_with_the_reason():
    packed = bytearray(zip_of({"a.txt": "one"}))
    packed[packed.index(b"PK\x01\x02") + 8] |= 1  # The flag in the central directory.
    assert "encrypted" in opened(bytes(packed))["upload/a.txt"]
