import random

import pytest

from services.text.paths import clean_path, is_in_skills_folder, reading_order
from tests.support.client import refused

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("", "path_empty"),
        (" ", "path_empty"),
        ("a\0.md", "path_has_nul"),
        ("a\n.md", "path_has_control_character"),
        ("a\ud800.md", "path_has_control_character"),
        ("a\\b.md", "path_has_backslash"),
        ("/a.md", "path_absolute"),
        ("C:/a.md", "path_absolute"),
        ("a/../b.md", "path_has_dots"),
        ("./a.md", "path_has_dots"),
        ("a//b.md", "path_has_empty_segment"),
        ("a/", "path_has_empty_segment"),
    ],
)
def test_a_bad_path_is_refused_with_its_cause(path, reason):
    with refused("INVALID", reason):
        clean_path(path)


def test_a_path_is_composed_and_otherwise_kept():
    assert clean_path("Capi\u0301tulo 1/..de noche.md") == "Capítulo 1/..de noche.md"


def test_reading_order_is_natural():
    paths = [
        "01.md",
        "1.md",
        "2.md",
        "10.md",
        "Ávila.md",
        "burgos.md",
        "part/9.md",
        "part 2/1.md",
        "Z.md",
    ]
    assert sorted(random.Random(1).sample(paths, len(paths)), key=reading_order) == paths


def test_a_skills_folder_is_one_at_any_depth_and_in_any_case():
    assert all(map(is_in_skills_folder, ["skills/a.md", "x/SKILLS/y/a.md"]))
    assert not any(map(is_in_skills_folder, ["skills", "skills.md", "myskills/a.md", "x/skills"]))
