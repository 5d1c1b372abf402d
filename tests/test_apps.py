"""Every built-in application beside a plain reference, on cards too small for the data.

They are emulated, unless WARPPLAN_CARDS names others, such as `gpu:0,sms=8 gpu:0,sms=16`.
"""

import collections
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from Bio.Align import PairwiseAligner, substitution_matrices
from PIL import Image

CARDS = os.environ.get("WARPPLAN_CARDS", "sim:h100,sms=2 sim:t4,sms=1").split()

needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")


@pytest.fixture
def random():
    return np.random.default_rng(6)


@pytest.fixture
def app(call, tmp_path):
    """Runs a job on an array or on bytes. Returns its arrays by name, or its lines as lists of cells."""

    def run(name, data, *settings, memory="64KiB"):
        path = tmp_path / ("data.npy" if isinstance(data, np.ndarray) else "data")
        np.save(path, data) if isinstance(data, np.ndarray) else path.write_bytes(data)
        flags = [f"--device={card},memory={memory}" for card in CARDS] + [f"--set={each}" for each in settings]
        call("run", name, path, "--split=even", "--out=out", "--overwrite", *flags, hide_cards=False)
        if (pairs := tmp_path / "out/pairs.tsv").exists():
            return [line.split(b"\t") for line in pairs.read_bytes().splitlines()]
        return {path.stem: np.load(path) for path in (tmp_path / "out").glob("*.npy")}

    return run


def zipf_text(random, words):
    vocabulary = [b"%x" % (rank * 0x9E3779B97F4A7C15 % 16 ** (1 + rank % 19)) for rank in range(3000)]
    gaps = random.choice([b" ", b"\n", b" \t", b"\r\n"], words)
    return b"".join(vocabulary[rank % 3000] + gap for rank, gap in zip(random.zipf(1.2, words), gaps))


def box_means(image, radius):
    rows, columns = map(range, image.shape)
    box = lambda y, x: image[max(y - radius, 0) : y + radius + 1, max(x - radius, 0) : x + radius + 1]
    return np.array([[box(y, x).mean() for x in columns] for y in rows])


@pytest.mark.parametrize(
    ("shape", "radius"), [((203, 77), 0), ((203, 77), 1), ((203, 77), 5), ((11, 300), 3), ((3, 300), 140)]
)
def test_smooth(app, random, shape, radius):
    image = random.random(shape, np.float32)
    np.testing.assert_allclose(app("smooth", image, f"radius={radius}")["smoothed"], box_means(image, radius), 1e-5)


def test_smooth_reads_a_picture(app, random, tmp_path):
    image = random.integers(0, 256, (40, 33), np.uint8)
    Image.fromarray(image).save(tmp_path / "image.png")
    smoothed = app("smooth", (tmp_path / "image.png").read_bytes())["smoothed"]
    np.testing.assert_allclose(smoothed, box_means(image, 1), 1e-6)


@pytest.mark.parametrize("columns", [1, 70])
def test_matmul(app, random, tmp_path, columns):
    a, b = random.integers(-9, 9, (261, 37)), random.integers(-9, 9, (37, columns))
    np.save(tmp_path / "b.npy", np.asfortranarray(b))
    np.testing.assert_array_equal(app("matmul", a, "b=b.npy")["product"], a @ b)


@pytest.mark.parametrize("pattern", ["a", "abab", "ab" * 400])
def test_string_match_counts_what_straddles_a_boundary_once(app, random, pattern):
    text = bytes(random.choice(list(b"ab"), 20_000).astype(np.uint8)) + b"ab" * 3000 + b"a"
    places = [match.start() for match in re.finditer(f"(?={pattern})".encode(), text)]
    assert app("string-match", text, f"pattern={pattern}", memory="16KiB")["matches"] == [len(places)]
    assert [int(place) for (place,) in app("string-match-mr", text, f"pattern={pattern}")] == places


# Eric Young's vectors, which Schneier publishes with the cipher.
@pytest.mark.parametrize(
    ("key", "plain", "cipher"),
    [
        ("0000000000000000", "0000000000000000", "4EF997456198DD78"),
        ("FFFFFFFFFFFFFFFF", "FFFFFFFFFFFFFFFF", "51866FD5B85ECB8A"),
        ("3000000000000000", "1000000000000001", "7D856F9A613063F2"),
        ("0123456789ABCDEF", "1111111111111111", "61F9C3802281B096"),
    ],
)
def test_blowfish(app, random, key, plain, cipher):
    data = bytes.fromhex(plain) + random.bytes(8 * 5000) + bytes.fromhex(plain)
    blocks = app("blowfish", data, f"key={key}")["blocks"]
    assert blocks[0].tobytes() == blocks[-1].tobytes() == bytes.fromhex(cipher)
    assert app("blowfish", blocks, f"key={key}", "decipher=1")["blocks"].tobytes() == data


def test_smith_waterman(app, random):
    protein = lambda length: "".join(random.choice(list("ARNDCQEGHILKMFPSTWYVBZX"), length))
    query = protein(43)
    proteins = [protein(length) for length in random.integers(1, 60, 150)]
    proteins += [query, query[:15] + "PP" + query[15:], query[:20] + query[24:]]
    matrix = substitution_matrices.load("BLOSUM50")
    aligner = PairwiseAligner(mode="local", substitution_matrix=matrix, open_gap_score=-12, extend_gap_score=-2)
    fasta = "".join(f">a protein\n{each[:30]}\n{each[30:]}\n" for each in proteins)
    for text in ("\r\n".join(proteins).lower(), fasta):
        scores = app("smith-waterman", text.encode(), f"query={query}")["scores"]
        np.testing.assert_array_equal(scores, [aligner.score(query, each) for each in proteins])


def test_n_body(app, random):
    bodies = random.random((700, 4), np.float32)
    offsets = bodies[None, :, :3].astype(float) - bodies[:, None, :3]
    pulls = bodies[None, :, 3] / ((offsets**2).sum(2) + 0.1**2) ** 1.5
    found = app("n-body", bodies, "softening=0.1", memory="24KiB")["accelerations"]
    np.testing.assert_allclose(found, (offsets * pulls[..., None]).sum(1), atol=2e-3)


@pytest.mark.parametrize("memory", ["96KiB", "1GiB"])
def test_word_count(app, random, memory):
    # The one-letter words emit more than the first heap holds, and the last word is longer than any in shared memory.
    text = zipf_text(random, 12_000) + b" ".join(b"%c" % letter for letter in random.integers(128, 256, 9000))
    text += b" " + b"x" * 2500
    counts = sorted(collections.Counter(text.split()).items())
    assert [(word, int(count)) for word, count in app("word-count", text, memory=memory)] == counts


def test_text_with_no_words(app):
    assert app("word-count", b" \n\n") == []


def test_inverted_index(app, random):
    # The start yields nothing, so the heaps overflow later.
    text = b" " * 70_000 + zipf_text(random, 4000)
    index = collections.defaultdict(list)
    for word in re.finditer(rb"\S+", text):
        index[word[0]].append(word.start())
    assert [(word, list(map(int, places))) for word, *places in app("inverted-index", text)] == sorted(index.items())


def test_page_view_count_and_rank(app, random):
    views = [(b"/pages/%d" % random.integers(120), b"10.0.0.%d c" % random.integers(30)) for _ in range(2000)]
    counts = sorted(collections.Counter(page for page, _ in set(views)).items())
    counted = app("page-view-count", b"\r\n".join(map(b" ".join, views)), memory="128KiB")
    assert [(page, int(count)) for page, count in counted] == counts
    ranked = app("page-view-rank", b"\n".join(map(b"\t".join, counted)))
    assert [(page, int(count)) for count, *pages in ranked for page in pages] == sorted(counts, key=lambda p: -p[1])


def test_similarity_score(app, random):
    documents = random.random((150, 6), np.float32)
    units = documents / np.linalg.norm(documents.astype(float), axis=1, keepdims=True)
    cosines = np.triu(units @ units.T, 1)
    lines = app("similarity-score", documents, "least=0.95")
    found = [(float(score), int(i), int(j)) for score, *ids in lines for i, j in zip(ids[::2], ids[1::2])]
    assert sorted((i, j) for _, i, j in found) == list(zip(*np.nonzero(cosines >= 0.95)))
    np.testing.assert_allclose([score for score, *_ in found], np.sort(cosines[cosines >= 0.95])[::-1], 1e-6)


STATISTICS = """
extern "C" __global__ void statistics(const int* x, const float* weight, int start, int count, float scale,
                                      int* least, int* most, unsigned char* seen, double* total) {
    const int i = start + blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= start + count) return;
    atomicMin(least, x[i]), atomicMax(most, x[i]), atomicAdd(total, double(scale) * weight[i] * x[i]);
    if (i == start) *seen = SEEN;
}
"""
STATISTICS_JOB = """format: 1
source: statistics.cu
defines: [SEEN={seen}]
settings: {{weight: weights.npy}}
split: {{data: i32, weight: f32}}
halo: 2
min: {{least: i32}}
max: {{most: i32}}
sum: {{seen: u8, total: f64}}
launches:
  - {{block: 64, threads: own_rows, args: [data, weight, own_start, own_rows, 0.5, least, most, seen, total]}}
"""


@needs_nvcc
def test_a_cuda_job_with_two_split_inputs_and_reductions(app, random, tmp_path):
    x, weights = random.integers(-(10**6), -5, 9000, np.int32), random.integers(0, 9, 9000).astype(np.float32)
    np.save(tmp_path / "weights.npy", weights)
    (tmp_path / "statistics.cu").write_text(STATISTICS)
    (tmp_path / "job.yaml").write_text(STATISTICS_JOB.format(seen=1))
    found = app("job.yaml", x)
    assert (found["least"], found["most"], found["total"]) == (x.min(), x.max(), 0.5 * x.astype(float) @ weights)
    assert found["seen"] > len(CARDS)

    (tmp_path / "job.yaml").write_text(STATISTICS_JOB.format(seen=200))
    with pytest.raises(RuntimeError, match=r"job.yaml:9: a sum of \d+ does not fit u8"):
        app("job.yaml", x)
    (tmp_path / "statistics.cu").write_text(STATISTICS.replace("atomicMin", "atomicLeast"))
    with pytest.raises(RuntimeError, match=r"statistics.cu\(6\): error"):
        app("job.yaml", x)


@needs_nvcc
def test_a_mapreduce_is_held_against_its_job(app, tmp_path):
    shutil.copytree(Path(__file__).parent.parent / "kernels/apps/word-count", tmp_path, dirs_exist_ok=True)
    assert app("job.yaml", b"b a b") == [[b"a", b"1"], [b"b", b"2"]]
    job = (tmp_path / "job.yaml").read_text()
    for wrong, fault in [
        ("value: u32}\ngroup", "job.yaml:6: a value of 8 bytes was emitted, and the job declares 4"),
        ("value: u64, args: [3]}\ngroup", "job.yaml:6: `args` has 1, and 0 are needed"),
    ]:
        (tmp_path / "job.yaml").write_text(job.replace("value: u64}\ngroup", wrong))
        with pytest.raises(RuntimeError, match=fault):
            app("job.yaml", b"b a b")


@needs_nvcc
def test_a_combine_of_the_users_own_loses_no_value(app, random, tmp_path):
    shutil.copytree(Path(__file__).parent.parent / "kernels/apps/word-count", tmp_path, dirs_exist_ok=True)
    source, built_in = tmp_path / "word_count.cu", "MAP_AND_COMBINE(map, framework::sum)"
    before, after = source.read_text().split(built_in)
    source.write_text(before + "__device__ u64 add(u64 a, u64 b) { return a + b; }\nMAP_AND_COMBINE(map, add)" + after)
    text = zipf_text(random, 5000)
    counts = collections.Counter(text.split())
    assert app("job.yaml", text) == [[word, b"%d" % count] for word, count in sorted(counts.items())]


@pytest.mark.parametrize("dtype", ["<u4", ">i4", "<f4", "<u8", "<i8", ">f8"])
def test_sort_equals_numpys(call, random, tmp_path, dtype):
    keys = np.frombuffer(random.bytes(5003 * int(dtype[2])), dtype).copy()
    keys[::3] = random.choice([0, -0.0, np.nan, -np.nan, np.inf, -1] if dtype[1] == "f" else [0, 5], len(keys[::3]))
    np.save(tmp_path / "keys.npy", keys)
    np.save(tmp_path / "rows.npy", np.arange(len(keys)))
    cards = [f"--device={card},memory=200KiB" for card in CARDS]
    call("run", "sort", "keys.npy", "--values=rows.npy", "--split=even", "--out=out", *cards, hide_cards=False)
    order, bits = np.argsort(keys, kind="stable"), f"u{dtype[2]}"
    np.testing.assert_array_equal(np.load(tmp_path / "out/values.npy"), order)
    np.testing.assert_array_equal(np.load(tmp_path / "out/keys.npy").view(bits), keys.view(dtype[0] + bits)[order])
