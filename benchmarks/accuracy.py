"""How good the default method's vectors are: beside the survey's tables, with attributes and types, and under noise."""

from dataclasses import replace
from functools import cache

import numpy as np

from benchmarks import datasets
from benchmarks.quality import micro_f1, survey_clustering, survey_f1
from benchmarks.report import Report, main
from nrl_graphdb.algorithms.attributes.auto import Auto
from nrl_graphdb.algorithms.structure.deepwalk import DeepWalk
from nrl_graphdb.core.algorithm import Algorithm
from nrl_graphdb.core.graph import Graph
from nrl_graphdb.core.run import Run
from nrl_graphdb.core.training import train

# The best entry of each column of Tables VIII and IX in Zhang, Yin, Zhu and Zhang, "Network Representation Learning:
# A Survey". Micro- and Macro-F1 with 5% labelled; the same with 50%; NMI and clustering accuracy.
SURVEY = {
    "amherst": ((0.7528, 0.3420), (0.8280, 0.4628), (0.5030, 0.6908)),
    "hamilton": ((0.7622, 0.2951), (0.8476, 0.3838), (0.4529, 0.6718)),
    "mich": ((0.4163, 0.1825), (0.5046, 0.2395), (0.1897, 0.4127)),
    "rochester": ((0.7163, 0.2050), (0.8076, 0.2549), (0.3547, 0.6070)),
    "citeseer": ((0.6579, 0.5847), (0.7396, 0.6920), (0.3005, 0.5748)),
    "cora": ((0.7745, 0.7544), (0.8693, 0.8571), (0.4911, 0.6832)),
}
SURVEY_DIMENSION = 256
AUTO = Auto()

graph_of, classes_of = cache(datasets.attributed), cache(datasets.classes)


@cache
def without_attributes(name: str) -> Graph:
    return replace(graph_of(name), attributes={})


@cache
def score(name: str, graph: Graph, labelled: float = 0.5, method: Algorithm = AUTO, seed: int = 42) -> float:
    return micro_f1(train(method, graph, Run(seed=seed)).vectors, classes_of(name), labelled)


def survey(report: Report) -> None:
    for listed, (few, half, (best_nmi, best_accuracy)) in SURVEY.items():
        name = report.graph(listed)
        vectors = train(Auto(embedding_dimension=SURVEY_DIMENSION), graph_of(name), Run()).vectors
        rows = []
        for share, (best_micro, best_macro) in ((0.05, few), (0.5, half)):
            micro, macro = survey_f1(vectors, classes_of(name), share)
            rows.append((f"Micro-F1, {share:.0%} labelled", micro, best_micro, True))
            rows.append((f"Macro-F1, {share:.0%} labelled", macro, best_macro, False))
        nmi, accuracy, lowest = survey_clustering(vectors, classes_of(name))
        rows.append(("NMI", nmi, best_nmi, True))
        rows.append(("NMI by the larger entropy", lowest, best_nmi, False))
        rows.append(("clustering accuracy", accuracy, best_accuracy, False))
        for measure, ours, best, judged in rows:
            verdict = ("above", ours > best) if judged else ("", None)
            report.add(name, measure, f"{ours:.4f}", f"survey {best:.4f}", *verdict)


def floors(report: Report) -> None:
    for listed, labelled, floor in (("blogcatalog", 0.5, 0.41), ("cora", 0.05, 0.82), ("citeseer", 0.05, 0.68)):
        name = report.graph(listed)
        ours = score(name, graph_of(name), labelled)
        report.add(name, f"Micro-F1, {labelled:.0%} labelled", f"{ours:.4f}", "", f"at least {floor}", ours >= floor)


def types(report: Report) -> None:
    for name in map(report.graph, ("acm", "imdb")):
        graph = graph_of(name)
        ours, alone = score(name, graph, 0.2), {"structure": score(name, without_attributes(name), 0.2)}
        if graph.attributes:
            alone["attributes"] = score(name, graph.with_relationships(np.arange(0)), 0.2)
        peers = ", ".join(f"{part} alone {figure:.4f}" for part, figure in alone.items())
        report.add(name, "Micro-F1, 20% labelled", f"{ours:.4f}", peers, "above both", ours > max(alone.values()))


def noise(report: Report) -> None:
    for listed, attributed in (("cora", True), ("cora", False), ("citeseer", True), ("imdb", True), ("amherst", False)):
        name = report.graph(listed)
        graph, random = graph_of(name) if attributed else without_attributes(name), np.random.default_rng(0)
        columns = {
            "categories": [f"kind{kind}" for kind in random.integers(20, size=graph.node_count)],
            "text": [
                " ".join(f"word{word}" for word in row) for row in random.integers(2000, size=(graph.node_count, 20))
            ],
        }
        for kind, values in columns.items():
            noisy = replace(graph, attributes={**graph.attributes, "noise": np.array(values, dtype=object)})
            cost = score(name, graph) - score(name, noisy)
            measure = f"Micro-F1 lost to random {kind}" + ("" if attributed else " as the only attribute")
            report.add(name, measure, f"{cost:.4f}", "", "at most 0.01", cost <= 0.01)


def links(report: Report) -> None:
    for listed, repeats in (("cora", 5), ("blogcatalog", 2)):
        name = report.graph(listed)
        graph, costs = without_attributes(name), []
        for repeat in range(repeats):  # one draw of links and one seed say too little about so small a difference
            size = (2, graph.relationship_count // 10)
            added = np.random.default_rng(repeat).integers(graph.node_count, size=size, dtype=np.int32)
            sources, targets = np.hstack([[graph.sources, graph.targets], added])
            noisy = replace(graph, sources=sources, targets=targets)
            costs.append(
                [
                    score(name, graph, 0.5, method, repeat) - score(name, noisy, 0.5, method, repeat)
                    for method in (AUTO, DeepWalk())
                ]
            )
        ours, theirs = np.mean(costs, axis=0)
        measure = "Micro-F1 lost to 10% random links"
        report.add(name, measure, f"{ours:.4f}", f"deepwalk {theirs:.4f}", "no more", ours <= theirs)


if __name__ == "__main__":
    main(__doc__, {"survey": survey, "floors": floors, "types": types, "noise": noise, "links": links})
