"""The manual's Cypher runs."""

import re
from pathlib import Path

import pytest

from tests.database.helpers import run
from tests.graphs import planted_pairs

ROOT = Path(__file__).parents[2]
PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "```cypher" in page.read_text()]
LIBRARY = """
UNWIND range(0, 89) AS i
CREATE (p:Paper {title: coalesce(['DeepWalk', 'node2vec'][i], 'On subject ' + i / 30), topic: i / 30, year: 2010 + i %
15}) CREATE (a:Author {country: ['NO', 'PE'][i % 2]})-[:WROTE]->(p) WITH collect(p) AS papers, collect(a) AS authors
UNWIND $pairs AS pair WITH papers[pair[0]] AS p, papers[pair[1]] AS q, authors[pair[0]] AS a, authors[pair[1]] AS b
CREATE (p)-[:CITES]->(q), (a)-[:WROTE]->(q), (a)-[:WROTE_TO {year: q.year}]->(b)
"""


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_example_gives_rows(driver, page):
    run(driver, LIBRARY, pairs=planted_pairs().tolist())
    for block in re.findall(r"```cypher\n(.*?)```", page.read_text(), re.DOTALL):
        for statement in filter(str.strip, block.split(";\n")):
            assert run(driver, statement), statement
