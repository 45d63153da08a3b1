import pytest

FILES = {
    "1.md": "# La Nela\n\nMaría rezó a la Virgen María.\n\n# Otra escena\n\nLlovía en el pozo.",
    "2.md": "Pablo bajó al pozo.\n\nTeresa Canela dormía.",
    "3.md": "—¡NELA! —gritó Pablo. La nela no era ella.\n\nCanela miró el pozo. Nela calló.",
}
NELA = {"name": "María", "aliases": ["Nela", "Canela"], "excluding": ["Virgen María"]}


@pytest.fixture
def book(owner, team):
    book = owner.indexed(owner.new_book(team, FILES))
    owner.put_names(book, NELA, "Pablo", "Teresa Canela")
    return book
