"""Fit on the training file of UCI Adult, and apply the same settings to its test file.

    python pipelines/adult.py adult.data.gz adult.test.gz out/adult [--layout vector]

The data: Barry Becker and Ronny Kohavi, 1996, UCI Machine Learning Repository, doi:10.24432/C5XW20, CC BY 4.0.
"""

import argparse

import apache_beam as beam
import pyarrow.compute as pc

import beam_features as bf

COLUMNS = [
    *("age", "workclass", "fnlwgt", "education", "education-num", "marital-status", "occupation", "relationship"),
    *("race", "sex", "capital-gain", "capital-loss", "hours-per-week", "native-country", "income"),
]

FEATURES = (
    bf.FeatureSpec()
    .required("age", bf.StandardScaler())
    .required("education-num", bf.StandardScaler())
    .required("capital-gain", bf.StandardScaler())
    .required("capital-loss", bf.StandardScaler())
    .required("hours-per-week", bf.MinMaxScaler())
    .optional("workclass", bf.OneHotEncoder())
    .optional("education", bf.OneHotEncoder())
    .optional("marital-status", bf.OneHotEncoder())
    .optional("occupation", bf.OneHotEncoder())
    .optional("relationship", bf.OneHotEncoder())
    .optional("race", bf.OneHotEncoder())
    .optional("sex", bf.OneHotEncoder())
    .optional("native-country", bf.Vocabulary(top_k=30, encode_missing=True, oov_buckets=1))
)
# The test file's labels end in a full stop, and the training file's do not.
INCOME = bf.Columns("income", lambda income: pc.utf8_rtrim(income, "."))
LABEL = bf.FeatureSpec().required(INCOME, bf.Vocabulary("label"))
SPEC = bf.MultiFeatureSpec(features=FEATURES, label=LABEL)


def read(path: str, skip_rows: int = 0) -> beam.PTransform:
    return bf.ReadCsv(path, column_names=COLUMNS, null_values=["?"], trim=True, skip_rows=skip_rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("out")
    parser.add_argument("--layout", choices=["flat", "vector"], default="flat")
    args = parser.parse_args()

    with beam.Pipeline(options=bf.local_options()) as p:
        train = p | "ReadTrain" >> read(args.train) | "Fit" >> bf.ExtractFeatures(SPEC, layout=args.layout)
        test = p | "ReadTest" >> read(args.test, skip_rows=1) | "Apply" >> bf.ExtractFeatures(SPEC, train.settings)
        saved = {
            name: extracted | bf.SaveAsTfExampleFile(f"{args.out}/{name}", if_exists="overwrite")
            for name, extracted in [("train", train), ("test", test)]
        }
    for name, result in saved.items():
        print(f"{args.out}/{name}: {len(result.open()):,} records")


if __name__ == "__main__":
    main()
