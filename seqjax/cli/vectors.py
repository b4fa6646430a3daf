"""`seqjax vectors`: neighbours, analogies and scores, of a run or of a vector file."""

import argparse
import json

import seqjax


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the source and the three queries to the command's parser."""
    parser.add_argument(
        "source", metavar="RUN_OR_FILE", help="a run folder, or a word2vec, GloVe or fastText file"
    )
    queries = parser.add_subparsers(dest="query", required=True, title="queries")
    similar = queries.add_parser("similar", help="print the words nearest to WORD")
    similar.add_argument("word", metavar="WORD")
    analogy = queries.add_parser("analogy", help="A is to B as C is to what?")
    for name in "abc":
        analogy.add_argument(name, metavar=name.upper())
    for query in similar, analogy:
        query.add_argument("--count", type=int, default=10, help="how many words (default: 10)")
    evaluate = queries.add_parser("evaluate", help="print analogy and similarity scores, as JSON")
    evaluate.add_argument("files", nargs="+", metavar="FILE")
    evaluate.add_argument(
        "--limit", type=int, help="use this many frequent words, or 0 for all (default: 30000)"
    )


def run(args: argparse.Namespace) -> None:
    """Answers the query."""
    if args.query == "evaluate":
        from seqjax.vectors.evaluation import LIMIT, read_evaluation

        # These come first, since a large vector file takes long to load.
        sets = {file: read_evaluation(file) for file in args.files}
        vectors = seqjax.load_vectors(args.source, args.trust_code)
        limit = LIMIT if args.limit is None else args.limit
        scores = {file: items.score(vectors, limit) for file, items in sets.items()}
        print(json.dumps(scores, indent=1, ensure_ascii=False))
        return
    vectors = seqjax.load_vectors(args.source, args.trust_code)
    if args.query == "similar":
        nearest = vectors.similar(args.word, args.count)
    else:
        nearest = vectors.analogy(args.a, args.b, args.c, args.count)
    for word, cosine in nearest:
        print(f"{word}\t{cosine:.4f}")
