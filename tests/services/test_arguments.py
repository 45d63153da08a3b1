"""One request type gives every interface its arguments."""

from dataclasses import dataclass
from typing import Annotated

import pytest
import typer
from pydantic.alias_generators import to_camel
from starlette.datastructures import QueryParams

from api.console.forms import Fields
from api.graphql.schema import schema
from api.mcp.server import TOOLS
from api.mcp.tools import ARGUMENT_NAMES
from models.kinds import BookKind
from pasaje.cli import app
from pasaje.cli.options import flag_of, variables_of
from services.arguments import Argument, build, parameters_of
from services.books.scope import Scope
from services.search.requests import LiteralQuery

pytestmark = pytest.mark.quick


def test_each_interface_offers_literal_searchs_options():
    options = [one.name for one in parameters_of(LiteralQuery)]
    fields = schema._schema.type_map["SearchContentInput"].fields
    tool = TOOLS["search_content"].listing.input_schema["properties"]
    command = typer.main.get_command(app).commands["search"]
    flags = {flag for parameter in command.params for flag in parameter.opts}
    assert list(fields) == list(map(to_camel, options))
    lacking = {one for one in options if ARGUMENT_NAMES.get(one, one) not in tool}
    assert lacking == {"team_token", "book_kinds", "raw_json"}
    assert {one for one in options if flag_of(one) not in flags} == {"query", "after", "raw_json"}


def test_a_request_is_built_from_public_names_and_null_means_the_default():
    given = {"query": "sea", "team_token": "tm", "book_kinds": ["SCRIPT"], "limit": None}
    expected = LiteralQuery(Scope(team_id="tm", kinds=[BookKind.SCRIPT]), "sea")
    assert build(LiteralQuery, given) == expected


def test_the_command_line_sends_a_zero_and_leaves_out_what_was_not_given():
    given = {"min_count": 0, "fuzzy": False, "folder": None, "book_kinds": [BookKind.SCRIPT]}
    assert variables_of(given | {"file_types": []}) == {"minCount": 0, "bookKinds": ["SCRIPT"]}


def test_the_console_fails_on_a_type_that_it_cannot_read():
    @dataclass
    class Request:
        min_score: Annotated[float, Argument("A float.")] = 0.0

    with pytest.raises(TypeError, match="min_score"):
        Fields(QueryParams("minScore=0.5")).request(Request)
