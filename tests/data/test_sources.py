import bz2
import gzip
import lzma
import unicodedata
import zipfile

import pytest

from seqjax import InputError
from seqjax.data import sources
from seqjax.data.tokenizer import Tokenizer

TEXT = "café au lait\nnull NaN <unk>\n"
TOKENS = ["café", "au", "lait", "<eos>", "null", "NaN", "<unk>", "<eos>"]


def tokens(source, kind="whitespace", **options):
    return [
        t
        for block in Tokenizer(kind, **options)(sources.read_blocks(str(source)))
        for t in block.tolist()
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.txt", TEXT.encode()),
        ("bom.txt", TEXT.encode("utf-8-sig")),
        ("crlf.txt", TEXT.replace("\n", "\r\n").encode()),
        ("cr.txt", TEXT.replace("\n", "\r").encode()),
        ("decomposed.txt", unicodedata.normalize("NFD", TEXT).encode()),
        ("no last newline [1].txt", TEXT[:-1].encode()),
        ("spaces.txt", ("\n" + TEXT.replace("\n", " \t\n \n\n")).encode()),
        ("a.txt.gz", gzip.compress(TEXT.encode())),
        ("a.txt.bz2", bz2.compress(TEXT.encode())),
        ("a.txt.xz", lzma.compress(TEXT.encode())),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("block", [3, 2**20])
def test_files_as_people_save_them(name, content, block, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK", block)
    (tmp_path / name).write_bytes(content)
    assert tokens(tmp_path / name) == TOKENS


def test_folders_and_globs_are_read_in_order_without_hidden_files(tmp_path):
    for name in ("b.txt", "a.txt", "sub/c.txt", ".hidden.txt", ".git/d.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    assert (
        tokens(tmp_path)[::2]
        == tokens(tmp_path / "**/*.txt")[::2]
        == ["a.txt", "b.txt", "sub/c.txt"]
    )
    assert tokens(tmp_path / "**") == tokens(tmp_path / "**/*") == tokens(tmp_path)
    assert tokens(tmp_path / "*.txt") == ["a.txt", "<eos>", "b.txt", "<eos>"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("latin.txt", TEXT.encode("latin-1"), "not UTF-8"),
        ("wide.txt", TEXT.encode("utf-16"), "not UTF-8"),
        ("wide-no-bom.txt", "abc".encode("utf-16-le"), "not UTF-8"),
        ("cut.gz", gzip.compress(TEXT.encode())[:-9], "cannot read"),
        ("plain.xz", TEXT.encode(), "cannot read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_files_are_named(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message) as error:
        tokens(tmp_path / name)
    assert name in str(error.value)


def test_a_zip_of_several_files_is_not_read_in_part(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.txt", TEXT)
    assert tokens(tmp_path / "a.zip") == TOKENS
    with zipfile.ZipFile(tmp_path / "a.zip", "a") as archive:
        archive.writestr("b.txt", TEXT)
    with pytest.raises(InputError, match="holds 2 files"):
        tokens(tmp_path / "a.zip")


@pytest.mark.parametrize(
    ("kind", "options", "text", "expected"),
    [
        (
            "word",
            {"lowercase": True},
            "Don't pay $1,000.5, <unk>!",
            "don't|pay|$|1,000.5|,|<unk>|!",
        ),
        ("word", {}, "我爱JAX和कितना。", "我|爱|JAX|和|कितना|。"),
        ("char", {}, "红 a\n\n<unk>", "红| |a|<eos>|<eos>|<unk>"),
        ("whitespace", {"score_blank_lines": True}, "a\n \nb", "a|<eos>|<eos>|b"),
    ],
)
def test_tokenizers(kind, options, text, expected, tmp_path):
    (tmp_path / "a.txt").write_text(text, "utf-8")
    assert tokens(tmp_path / "a.txt", kind, **options) == [*expected.split("|"), "<eos>"]
