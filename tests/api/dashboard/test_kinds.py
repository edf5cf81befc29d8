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
        (
            "a.csv",
            "InvoiceNo,StockCode,InvoiceDate,CustomerID\n1,7A,2024-01-05,31\n",
            "interactions",
        ),
        ("a.csv", "Order,Email,SKU,Rating\n1,ann,mug,5\n", "interactions"),
        ("a.csv", "user_a,user_b,date\n1,2,2024-01-05\n", "graph"),
        ("train.txt", "ash\tnear\telm\nelm\tnear\toak\noak\tne", "triples"),
        ("train.txt", "01\t_hypernym\t02\n03\t_hypernym\t04\n", "triples"),
        ("a.tsv", "Drug::1\ttreats\tGene::2\nDrug::1\ttreats\tGene::3\n", "triples"),
        ("a.csv", "ann,bob,friend\nbob,cy,friend\ncy,di,sister\n", "graph"),
        ("a.csv", "ann,bob,0.5\ncy,bob,0.7\n", "graph"),
        ("a.csv", "id,height,city\n0,1.5,Lyon\n", "vectors"),
        ("a.txt", "2 4\nash 0.1 0.2 -1e-3 4\n", "vectors"),
        ("a.txt", "1 2 3 4 5\n2 3 4 5 6\n", "graph"),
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
