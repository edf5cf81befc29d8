import pytest

from api.dashboard.kinds import FileStart, guess


@pytest.mark.parametrize(
    ("name", "text", "kind"),
    [
        ("a.csv", "userId,movieId,rating,timestamp\n1,1,4.0,964982703\n", "interactions"),
        ("a.csv", '\ufeff"customer";"product"\r\nann;mug\r\n', "interactions"),
        ("u.data", "196\t242\t3\t881250949\n", "interactions"),
        ("a.dat", "1::1193::5::978300760\n", "interactions"),
        ("Ratings.csv", "1,2,5\n", "interactions"),
        ("ratings.csv", "source,target,rating,time\n1,2,5,1289241911\n", "graph"),
        ("a.txt", "# Nodes: 3\n1 2\n", "graph"),
        ("a.csv", "Source,Target,Type\n1,2,Directed\n", "graph"),
        ("a.parquet", "", "graph"),
        ("a.tsv", "head\trelation\ttail\n", "triples"),
        ("a.ttl.gz", "", "triples"),
        ("a.csv", "node,label\n", "labels"),
        ("a.npy", "", "vectors"),
    ],
)
def test_a_files_kind_is_told_by_its_name_and_first_lines(name, text, kind):
    assert guess(FileStart(name=name, text=text)).kind == kind


@pytest.mark.parametrize(
    ("text", "types"),
    [
        ("paper\tvenue\n0\t3\n", ["paper", "venue"]),
        ("drug_id,geneId\nd1,g1\n", ["drug", "gene"]),
        ("alice,bob\nbob,cy\n", []),
        ("source,target\n1,2\n", []),
        ("1,2\n2,3\n", []),
    ],
)
def test_only_headings_suggest_types(text, types):
    assert guess(FileStart(name="a.csv", text=text)).types == types
