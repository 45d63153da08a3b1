import pytest

from tests.support.installation import Installation
from tests.support.model import StubModel


@pytest.fixture(scope="package")
def chat():
    with StubModel() as chat:
        yield chat


@pytest.fixture(scope="package")
def pasaje(postgres, model, chat):
    with Installation(postgres, model, chat_url=chat.url) as pasaje:
        yield pasaje


@pytest.fixture
def team(pasaje, owner):
    """With 1,000 credits, and answers on."""
    return owner.allow_answers(pasaje.team(owner))
