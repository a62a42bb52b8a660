"""A genotype file gives what its calls give as an array."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import steadfit as sf
from steadfit._data.candidates import Candidates, Listed

pgenlib = pytest.importorskip("pgenlib")
from plink_files import write_bed, write_pgen  # noqa: E402

PEOPLE, VARIANTS = 1203, 24
IDS = [f"s{i}" for i in range(PEOPLE)]


@pytest.fixture(scope="module")
def calls():
    rng = np.random.default_rng(0)
    frequencies = rng.permutation([0, 0.999, 1, *np.geomspace(0.001, 0.5, VARIANTS - 3)])
    calls = rng.binomial(2, frequencies[:, None], (VARIANTS, PEOPLE)).astype(float)
    calls[::3][rng.random((VARIANTS // 3, PEOPLE)) < 0.01] = -9
    calls[7] = calls[6]  # a file may store a variant as its difference from the last
    calls[7, :2] = 1
    calls[9, 20:] = -9
    return calls


@pytest.fixture(scope="module")
def people():
    """Some of the samples, in another order, one with a gap."""
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"IID": IDS, "age": rng.normal(size=PEOPLE)})
    data["case"] = data.age + rng.logistic(size=PEOPLE) > 1
    data.loc[5, "age"] = np.nan
    return data.sample(1100, random_state=0)


def written(kind, folder, calls):
    """The path, and the values that it holds with a row for each sample."""
    if kind == "dosages":
        calls = np.where((calls == 1) & (np.arange(PEOPLE) % 2 == 0), 0.75, calls)
    if kind == "bed":
        path = write_bed(folder / "study", IDS, calls)
    else:
        path = write_pgen(folder / "study", IDS, VARIANTS, calls, dosages=kind == "dosages")
    return path, np.where(calls == -9, np.nan, calls).T


@pytest.mark.parametrize("kind", ["pgen", "bed", "dosages"])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_a_scan_of_the_file_is_that_of_its_calls(kind, is_sorted, calls, people, tmp_path):
    people = people.sort_index() if is_sorted else people
    path, values = written(kind, tmp_path, calls)
    genotypes, values = sf.read_plink(path, people.IID), values[people.index]
    assert_array_equal(genotypes.to_frame(), values)
    base = sf.logistic("case ~ age", people)
    found, expected = sf.scan(base, pickle.loads(pickle.dumps(genotypes))), sf.scan(base, values)
    assert_frame_equal(found[expected.columns], expected.set_axis(found.index), check_exact=True)
    assert list(found.index) == [f"rs{j}" for j in range(VARIANTS)]
    assert found.loc["rs23", :"alt"].tolist() == ["22", 24000, "A", "C"]
    assert_allclose(found.frequency, np.nanmean(values[people.age.notna()], axis=0) / 2)

    ours, theirs = (sf.collinearity_test(base, source, draws=99) for source in (genotypes, values))
    assert_allclose(ours.table(), theirs.table())
    assert ours.imputed == theirs.imputed > 0


def test_rare_variants_are_never_made_dense(calls, tmp_path):
    genotypes = sf.read_plink(written("pgen", tmp_path, calls)[0].with_suffix(""))
    source = Candidates(genotypes, PEOPLE, np.array([3]))

    def is_listed(block):
        return np.full(block.values.shape[1], isinstance(block.values, Listed))

    carriers, found = (calls != 0).mean(axis=1), source.map_columns(is_listed, "", cells=PEOPLE)
    assert found[carriers < 0.03].all()
    assert not found[carriers > 0.3].any()


@pytest.mark.parametrize("reads_ahead", [False, True])
def test_many_small_blocks_keep_their_order(reads_ahead, calls, tmp_path, monkeypatch):
    monkeypatch.setattr("steadfit._data.candidates.genotype_reader._MOST_LISTED_ENTRIES", 9)
    monkeypatch.setattr("steadfit._data.candidates.candidates._WIDTH_READ_AHEAD", 10)
    path, values = written("pgen", tmp_path, calls)
    source = Candidates(sf.read_plink(path), PEOPLE, np.array([], int))

    def sums(block):
        return np.array([np.nansum(block.column(j)) for j in range(block.values.shape[1])])

    found = source.map_columns(sums, "", cells=2 * PEOPLE, reads_ahead=reads_ahead)
    assert_array_equal(found, np.nansum(values, axis=0))


def test_selected_variants(calls, tmp_path):
    path, values = written("pgen", tmp_path, calls)
    genotypes = sf.read_plink(path)
    assert_array_equal(genotypes.select(["rs7", "rs2"]).to_frame(), values[:, [7, 2]])
    late = genotypes.select(genotypes.variants.position > 22_000)
    assert repr(late).startswith("Genotypes of 1,203 samples at 2 variants")
    with pytest.raises(sf.InputError, match="no variant 'rs99'"):
        genotypes.select(["rs99"])
    with pytest.raises(sf.InputError, match="one boolean for each of the 24"):
        genotypes.select([True, False])
    with pytest.raises(sf.InputError, match="another order"):
        genotypes.select((genotypes.variants.position > 22_000)[::-1])


def test_each_alt_allele_is_a_candidate(tmp_path):
    alleles = np.array([[0, 1, 2, 2, 1, 2, -9, -9], [0, 0, 0, 1, 1, 1, 0, 0]], np.int32)
    with pgenlib.PgenWriter(bytes(tmp_path / "a.pgen"), 4, 2, False, allele_ct_limit=3) as writer:
        for variant in alleles:
            writer.append_alleles(variant)
    (tmp_path / "a.pvar").write_text("##x\n#CHROM POS ID REF ALT\nX 5 u A C,GT\nX 9 . A T\n")
    (tmp_path / "a.psam").write_text("#FID IID SEX\n" + "".join(f"f {i} 1\n" for i in range(4)))
    genotypes = sf.read_plink(tmp_path / "a", [3.0, 2.0, 1.0, 0.0])
    assert list(genotypes.variants.alt) == ["C", "GT", "T"]
    assert list(genotypes.variants.index) == ["u", "u", "X:9:A:T"]
    test = sf.collinearity_test(sf.ols("y ~ 1", {"y": [1, 2, 4, 9]}), genotypes, draws=19)
    assert set(test.table().index) == {"u X:5:A:C", "u X:5:A:GT", "X:9:A:T"}
    assert_array_equal(genotypes.to_frame().T, [[np.nan, 1, 0, 1], [np.nan, 1, 2, 0], [0, 2, 1, 0]])


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (["a", "x"], "lacks 1 ID in samples: 'x'. Drop"),
        (["x"], "look like 'a'"),
        ([7], "dtype=str"),
        (["a", "007", "a"], "samples repeats 'a'"),
        (["a", "b"], "several samples with the ID 'b'"),
        (["a", None], "no ID in 1 row"),
        ("IID", "one ID for each row"),
    ],
)
def test_a_missing_or_repeated_id_is_named(samples, message, tmp_path):
    path = write_bed(tmp_path / "study", ["a", "b", "b", "007"], np.ones((1, 4)))
    assert sf.read_plink(path, ["007", "a"]).shape == (2, 1)
    with pytest.raises(sf.InputError, match=message):
        sf.read_plink(path, samples)


def test_rows_in_another_order_than_the_data_are_refused(calls, people, tmp_path):
    path, _ = written("pgen", tmp_path, calls)
    with pytest.raises(sf.InputError, match=r'samples=data\["IID"\]'):
        sf.scan(sf.logistic("case ~ age", people.sort_index()), sf.read_plink(path, people.IID))
    everyone = pd.DataFrame({"IID": IDS[::-1], "y": np.arange(PEOPLE) % 7})
    for call in (sf.scan, sf.collinearity_test):
        with pytest.raises(sf.InputError, match=r'samples=data\["IID"\]'):
            call(sf.ols("y ~ 1", everyone), sf.read_plink(path))
    with pytest.raises(sf.InputError, match=r'samples=data\["IID"\]'):
        sf.scan(sf.logistic("case ~ age", people), sf.read_plink(path))


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow", "dict"])
@pytest.mark.parametrize("as_read", [str, int])
def test_a_column_of_the_ids_in_another_order_is_refused(library, as_read, tmp_path):
    rng, ids = np.random.default_rng(2), np.array([f"{i:03}" for i in range(1, 41)])
    calls, order = rng.integers(3, size=(2, 40)), rng.permutation(40)
    path = write_bed(tmp_path / "study", list(ids), calls)
    columns = {"y": rng.normal(size=40), "eid": list(map(as_read, ids[order]))}
    makers = {"pandas": "DataFrame", "polars": "DataFrame", "pyarrow": "table"}
    make = getattr(pytest.importorskip(library), makers[library]) if library in makers else dict
    base = sf.ols("y ~ 1", make(columns))
    for samples in (None, list(ids), pd.Series(ids, name="eid")):
        with pytest.raises(sf.InputError, match=r'another order.*samples=data\["eid"\]'):
            sf.scan(base, sf.read_plink(path, samples))
    # The rows' numbers are these IDs too, by chance, and a new index is no new order.
    base = sf.ols("y ~ 1", make({"row": np.arange(1, 41), **columns}))
    for samples in (ids[order], pd.Series(ids, name="eid")[order]):
        found = sf.scan(base, sf.read_plink(path, samples))
        assert_array_equal(found.estimate, sf.scan(base, calls.T[order]).estimate)
    with pytest.raises(sf.InputError, match="another order"):
        sf.scan(base, sf.read_plink(path))


@pytest.mark.parametrize("kind", ["pgen", "bed"])
def test_absent_and_damaged_files(kind, calls, tmp_path):
    path, _ = written(kind, tmp_path, calls)
    with pytest.raises(sf.InputError, match=r"no file .*other\.pgen or \.bed"):
        sf.read_plink(tmp_path / "other")
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(sf.InputError, match="Check that it is whole"):
        sf.read_plink(path).to_frame()
    path.with_suffix(".fam" if kind == "bed" else ".psam").unlink()
    with pytest.raises(sf.InputError, match="Keep it beside"):
        sf.read_plink(path)
