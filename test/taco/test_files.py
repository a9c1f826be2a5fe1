"""Matrix Market and FROSTT files."""

import gzip
import os
import re

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

import castir.taco as pt
from castir.taco import frostt, lines

BANNER = "%%MatrixMarket matrix coordinate real general\n"
MATRIX = [[0, 1.5, 0], [-2, 0, 0]]
TEXTS = {
    "plain.tns": "2 1 -2\n1 2 1\n2 3 0\n1 2 .5\n",
    "extended.tns": "# a comment\n2 2\n2 3\n2.0 1.0 -2e0 # one more\n1 2 +1.5\n",
    "general.mtx": BANNER + "% a comment\n2 3 2\n2 1 -2\n1 2 1.5\n",
    "array.mtx": "%%MatrixMarket matrix array real general\n2 3\n0\n-2\n1.5\n0\n0\n0\n",
}


@pytest.fixture(params=["short", "long"])
def read(request, tmp_path, monkeypatch):
    """Read a text as a short file is read, and as a long one is."""
    if request.param == "long":
        monkeypatch.setattr(lines, "_SCANNED_BYTES", 0)

    def read(name, text, *arguments):
        content = text.encode() if isinstance(text, str) else text
        (tmp_path / name).write_bytes(content)
        return pt.read(tmp_path / name, *arguments)

    return read


@pytest.mark.parametrize("name", TEXTS)
def test_files_as_people_save_them(name, read):
    text = TEXTS[name]
    spaced = re.sub(r"(?<=\d) ", " \t", text).replace("\n", "  \n\n")
    for variant in (
        text,
        text.replace("\n", "\r\n"),
        "\ufeff" + text,
        text[:-1],
        text[:-1] + " ",
        spaced,
    ):
        assert np.array_equal(read(name, variant, pt.csr), MATRIX)
    assert np.array_equal(
        read(f"{name}.gz".upper(), gzip.compress(text.encode()), pt.dense), MATRIX
    )


@pytest.mark.parametrize(
    ("text", "fmt", "expected"),
    [
        ("2 5\n3 7\n1 4\n", pt.dense, [4, 5, 7]),
        ("2 5\n3 7\n", [pt.dense], [0, 5, 7]),
        ("1 1\n3\n2 7\n", pt.dense, [0, 7, 0]),
        ("2 0\n1 2\n", pt.csr, [[0, 0]]),
        ("1 2 3 4\r", pt.csr, [[0, 3 + 4j]]),
    ],
)
def test_headers_are_told_from_entries(text, fmt, expected, read):
    assert np.array_equal(read("a.tns", text, fmt, pt.complex64), expected)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.tns", "", "no entries"),
        ("a.tns", "1 1 1\n0 1 1\n", "line 2: the coordinate 0"),
        ("a.tns", "2 1\n2 2\n\n3 1 1\n", "line 4: the coordinate 3 is not from 1 to 2"),
        ("a.tns", "1 1 1\n1.5 1 1\n", "line 2: '1.5' is no integer"),
        ("a.tns", "1 1 1\r\n1 2 1,5\r\n", "line 2: '1,5' is not a number"),
        ("a.tns", "1 1 1_0\n", "not a number"),
        ("a.tns", "1 1 1\n1 2\n", "line 2: expected 3 numbers, got 2"),
        ("a.tns", "1 1 1e99\n", "out of range for float32"),
        ("a.tns", "1 1 1e999\n", "out of range for float32"),
        ("a.tns", "1e999999999 1 1\n", "out of range"),
        ("a.tns", "2 2\n2 2\n1 1 1\n", "claims 2 entries"),
        ("a.tns", "2 999999999999\n2 2\n1 1 1\n", "claims 999999999999 entries"),
        ("a.tns", "2 1\n2 2\n1 1 1 1\n", "complex data"),
        ("a.tns", "3 1\n2 2\n1 1 1\n", "that many sizes"),
        ("a.tns", "1 1 1 1\n", "2 levels, but the tensor has 3 axes"),
        ("a.tns", "1 1 1\n".encode("utf-16"), "UTF-8"),
        ("a.tns.gz", gzip.compress(b"1 1 1\n")[:-9], "ended"),
        ("a.mtx.gz", "1 1 1\n", "gzip"),
        ("a.txt", "1 1 1\n", r"\.mtx or \.tns"),
        ("a.mtx", "", "banner"),
        ("a.mtx", BANNER + "2 2 1\n1 1 1e999\n", "out of range"),
        ("a.mtx", BANNER + "2 2 999999999999\n1 1 1\n", "claims 999999999999 entries"),
        ("a.mtx", BANNER + "2 2 1\n3 1 1\n", "Row index"),
        *(
            ("a.mtx", f"{BANNER}2 2 1\n{line}\n", "line 3: expected")
            for line in ("1 1 1,5", "1 1 1D3", "1 1 2 3", "1 2.0 3")
        ),
        ("a.mtx", BANNER.replace("real", "integer") + "2 2 1\n1 1 1e3\n", "line 3: expected"),
        ("a.mtx", BANNER.replace("real", "complex") + "2 2 1\n1 1 1 0\n", "complex data"),
        ("a.mtx", "%%MatrixMarket matrix array real symmetric\n2 2\n1\n2\n", "claims 3 entries"),
        ("a.mtx", "%%MatrixMarket matrix array real general\n999999 999999\n1\n", "claims"),
    ],
    ids=lambda value: repr(value)[-24:],
)
def test_a_bad_file_is_named_with_the_cause(name, text, cause, read):
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        read(name, text, pt.csr)


@pytest.mark.parametrize("suffix", [".tns", ".mtx", ".tns.gz", ".mtx.gz"])
@pytest.mark.parametrize("dtype", ["float64", "float32", "complex128", "int64", "uint64"])
def test_written_files_read_back_exactly(suffix, dtype, tmp_path):
    count = 12_000 if suffix == ".tns" else 100
    noise = np.random.default_rng(0).bytes(np.dtype(dtype).itemsize * count)
    array = np.frombuffer(noise, dtype).copy()
    if array.dtype.kind in "fc":
        array[np.isnan(array)] = np.inf
    array[-25:] = 0
    A = pt.tensor([count // 25, 25], pt.csc, dtype)
    i, j = pt.get_index_vars(2)
    A[i, j] = pt.from_array(array.reshape(-1, 25))[i, j]
    pt.write(tmp_path / f"a{suffix}", A)
    assert pt.read(tmp_path / f"a{suffix}", pt.csr, dtype).to_array().tobytes() == array.tobytes()


def test_the_written_form(tmp_path):
    A = pt.tensor.from_coo([[1, 0], [0, 2]], [2016, 0.5], pt.csc, shape=[2, 4])
    A.to_file(tmp_path / "a.tns")
    expected = "; extended FROSTT format\n2 2\n2 4\n1 3 0.5\n2 1 2016\n"
    assert (tmp_path / "a.tns").read_text() == expected
    for tensor in pt.tensor(2.5), pt.tensor([3, 0]), pt.tensor([2, 2]):
        pt.write(tmp_path / "a.tns", tensor)
        assert np.array_equal(pt.read(tmp_path / "a.tns", pt.compressed), tensor)
    pt.write(tmp_path / "v.mtx", pt.from_array([1.0, 0, 3]))
    assert pt.read(tmp_path / "v.mtx", [pt.dense]).to_array().tolist() == [1, 0, 3]


@pytest.mark.parametrize("name", ["a.tns", "a.mtx", "a.tns.gz"])
def test_a_failed_write_leaves_the_old_file(name, tmp_path, run_python):
    folder = tmp_path / "out"
    folder.mkdir()
    (folder / name).write_text("old")
    printed = run_python(
        f"""
        import resource, numpy as np, scipy.io, castir.taco as pt
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        try:
            pt.write({str(folder / name)!r}, pt.from_array(np.random.rand(50, 50)))
        except OSError as error:
            print(error)
    """,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    ).stdout
    assert name in printed
    assert os.listdir(folder) == [name] and (folder / name).read_text() == "old"


def test_the_scanner_rounds_as_python_does(monkeypatch):
    monkeypatch.setattr(lines, "_SCANNED_BYTES", 0)
    rng = np.random.default_rng(0)
    digits = rng.integers(10**19, size=40_000, dtype=np.uint64) >> rng.integers(
        64, size=40_000
    ).astype(np.uint64)
    words = [f"{d}e{e}" for d, e in zip(digits, rng.integers(-340, 289, 40_000), strict=True)]
    words += [
        str((2**53 + 2 * n + 1 << shift) + off)
        for n in range(40)
        for shift in range(10)
        for off in (-1, 0, 1)
    ]
    words += [
        "-0",
        "0.000000000000000000000012345",
        "9" * 19,
        "9" * 20,
        "1.9999999999999999",
        "5e-324",
    ]
    content = "".join(f"1 1 {word}\n" for word in words).encode()
    _, (_, values) = frostt.parse(memoryview(content), 2, pt.float64)
    assert values.tobytes() == np.array([float(word) for word in words]).tobytes()


@pytest.mark.parametrize("dtype", [pt.float64, pt.int64, pt.uint64, pt.complex128], ids=str)
def test_the_scanner_agrees_with_the_plain_reader_on_damaged_files(dtype, monkeypatch):
    rng = np.random.default_rng(0)
    seeds = [b"2 3\n4 40\n1 2 3\n4 11 +5\n2 2 70\n", b"1 2 1.5e3 2\n3 1 -.25 7\n9 9 10 0\n"]
    pieces = [
        *(bytes([byte]) for byte in b"0123456789 \t\r\n\n.eE+-#;%,\0\xff\x0c"),
        b"nan",
        b"9" * 19,
        b"",
    ]
    accepted = 0
    for trial in range(int(os.environ.get("CASTIR_TACO_FUZZ", "600"))):
        content = bytearray(seeds[trial % 2])
        for at in rng.integers(len(content), size=rng.integers(1, 4)):
            content[at : at + rng.integers(3)] = pieces[rng.integers(len(pieces))]
        outcomes = []
        for threshold in 0, 10**9:
            monkeypatch.setattr(lines, "_SCANNED_BYTES", threshold)
            try:
                shape, (columns, values) = frostt.parse(memoryview(bytes(content)), None, dtype)
                outcomes.append((shape, np.array(columns).tolist(), values.tobytes()))
            except ValueError as error:
                outcomes.append(str(error))
        assert outcomes[0] == outcomes[1], content
        accepted += not isinstance(outcomes[0], str)
    assert accepted > 20


def test_real_files(shared_data):
    folder = shared_data / "sparse"
    unreadable = {"fmm_vector_coordinate.mtx", "fmm_windows_newlines.mtx"}
    paths = sorted(folder.rglob("*.mtx"))
    assert len(paths) > 20
    for path in paths:
        if path.name in unreadable or path.parent.name == "invalid":
            with pytest.raises(ValueError, match=path.name):
                pt.read(path, pt.csr, pt.float64)
        else:
            expected = sp.coo_array(scipy.io.mmread(path, spmatrix=False)).toarray()
            assert np.array_equal(pt.read(path, pt.csr, pt.complex128), expected), path
    shapes = {
        "llvm_gold_C": [3, 3],
        "llvm_nell-2": [2, 4, 4],
        "llvm_test": [7, 3, 3, 3, 3, 3, 5, 3],
        "taco_3tensor": [1073, 1, 7],
    }
    for name, shape in shapes.items():
        assert pt.read(folder / f"{name}.tns", pt.compressed).shape == shape
    A, y = pt.read(folder / "llvm_pwtk.mtx", pt.csr), pt.read(folder / "llvm_gold_y.tns", pt.dense)
    assert np.allclose(pt.matmul(A, np.ones(3)).to_array() + 2, y, rtol=1e-4)
