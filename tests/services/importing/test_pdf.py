import math

import pytest

from tests.services.importing.support import notes, read, texts

A4, LETTER, A5 = (595, 842), (612, 792), (420, 595)
FONTS = ["Courier", "Symbol", "Wingdings-Regular", "ZapfDingbats", "Times-Roman"]
PROSE = [
    "Rain came over the hill at six and",
    "stayed until the lamps were lit in",
    "every house along the river, where",
    "nobody had thought to bring in the",
]
SPANISH = ["La lluvia llegó por el monte a las", "seis y se quedó hasta que la gente"]
CHINESE = ["雨从山那边过来一直下到掌灯的时候", "河边的人家谁也没有想起来去收衣服"]
MILLS = [("Mill", "River", "Sacks"), ("Alder", "Wend", "40"), ("Old Oak", "", "215")]
MILLS_TABLE = (
    "| Mill | River | Sacks |\n| --- | --- | --- |\n| Alder | Wend | 40 |\n| Old Oak |  | 215 |"
)


def at(x, y, text, size=10, angle=0, font="Courier", grey=0):
    """Give the operators that draw a text."""
    codec = "cp1252"
    if max(text, default="") > "\u2e80":
        font, codec = "Han", "utf-16-be"
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    matrix = f"{cos:f} {sin:f} {-sin:f} {cos:f} {x} {y}"
    return f"BT {grey} g /{font} {size} Tf {matrix} Tm <{text.encode(codec).hex()}> Tj ET\n"


def lines(y, written, x=60):
    return "".join(at(x, y - 12 * row, text) for row, text in enumerate(written))


def grid(y, rows, xs=(60, 160, 260)):
    return "".join(
        at(x, y - 14 * number, cell)
        for number, row in enumerate(rows)
        for x, cell in zip(xs, row, strict=False)
    )


def imported(*pages, size=A4):
    """Give the text and the report's note."""
    fonts = "".join(
        f"/{name}<</Type/Font/Subtype/Type1/BaseFont/{name}"
        f"{'/Encoding/WinAnsiEncoding' if name not in ('Symbol', 'ZapfDingbats') else ''}>>"
        for name in FONTS
    )
    fonts += (
        "/Han<</Type/Font/Subtype/Type0/BaseFont/SimSun/Encoding/UniGB-UCS2-H/DescendantFonts"
        "[<</Type/Font/Subtype/CIDFontType0/BaseFont/SimSun"
        "/CIDSystemInfo<</Registry(Adobe)/Ordering(GB1)/Supplement 2>>>>]>>"
    )
    kids = " ".join(f"{3 + 2 * number} 0 R" for number in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for page in pages:
        objects += (
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 {size[0]} {size[1]}]"
            f"/Resources<</Font<<{fonts}>>>>/Contents {len(objects) + 2} 0 R>>",
            f"<</Length {len(page)}>>stream\n{page}\nendstream",
        )
    body = "".join(f"{number} 0 obj\n{one}\nendobj\n" for number, one in enumerate(objects, 1))
    manuscript = read({"a.pdf": f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF".encode()})
    return texts(manuscript)["a.md"].strip(), notes(manuscript)["a.pdf"] or ""


def turned(number):
    return PROSE[number:] + PROSE[:number]


@pytest.mark.parametrize(
    ("size", "height", "numbers"),
    [
        (A4, 139, ["1", "2", "3"]),
        (A4, 139, ["1"]),
        (A4, 230, ["17", "18"]),
        (LETTER, 135, ["iii", "iv", "1"]),
        (A5, 100, ["- IX -", "- X -"]),
        (A4, 139, ["Página 1 de 2", "Página 2 de 2"]),
        (A4, 139, ["第一页", "第二页"]),
        (A4, 139, ["1/2", "2/2"]),
    ],
)
def test_page_numbers_are_removed_wherever_the_foot_is(size, height, numbers):
    pages = [
        lines(height + 66, turned(page)) + at(200, height, number)
        for page, number in enumerate(numbers)
    ]
    wanted = " ".join(line for page in range(len(numbers)) for line in turned(page))
    assert imported(*pages, size=size)[0] == wanted


def test_a_year_at_the_foot_of_a_title_page_is_kept():
    assert imported(lines(600, PROSE) + at(280, 150, "1998"))[0].endswith("1998")


def test_a_head_whose_title_changes_is_known_by_its_page_number():
    pages = [
        at(60, 790, title) + at(500, 790, str(page + 7)) + lines(700, turned(page))
        for page, title in enumerate(["WEIRS", "LOCKS"])
    ]
    text, note = imported(*pages)
    assert "WEIRS" not in text
    assert "WEIRS" in note


def test_a_table_between_paragraphs_keeps_its_rows_and_empty_cells():
    text, _ = imported(lines(700, PROSE) + grid(652, MILLS) + lines(610, SPANISH))
    assert text.split("\n\n") == [" ".join(PROSE), MILLS_TABLE, " ".join(SPANISH)]


def test_a_chinese_table_keeps_its_rows():
    rows = [("磨坊", "河流"), ("东村", "清水河"), ("西村", "白河")]
    assert "| 东村 | 清水河 |\n| 西村 | 白河 |" in imported(grid(700, rows))[0]


def test_a_table_drawn_column_by_column_keeps_its_rows():
    columns = zip((60, 160, 260), zip(*MILLS, strict=True), strict=True)
    rows = "".join(lines(700, [cell or "Lune" for cell in cells], x) for x, cells in columns)
    assert "| Old Oak | Lune | 215 |" in imported(rows)[0]


def test_a_sideways_table_keeps_its_rows():
    assert imported(f"q 0 1 -1 0 800 0 cm\n{grid(700, MILLS)}Q")[0] == MILLS_TABLE


@pytest.mark.parametrize("is_cell_by_cell", [True, False])
def test_a_cell_of_several_lines_is_one_cell(is_cell_by_cell):
    last, rest = at(300, 686, "40"), at(160, 674, "twice a day")
    page = grid(700, [("Mill", "Use", "Sacks"), ("Alder", "Grinds rye and oats")], (60, 160, 300))
    page += rest + last if is_cell_by_cell else last + rest
    page += grid(660, [("Oak", "Idle", "0")], (60, 160, 300))
    assert "| Alder | Grinds rye and oats twice a day | 40 |\n| Oak |" in imported(page)[0]


def test_a_table_over_pages_has_its_header_once():
    text, note = imported(grid(790, MILLS), grid(790, [MILLS[0], ("Ash", "Lune", "7"), *MILLS[1:]]))
    assert text.startswith(f"{MILLS_TABLE}\n| Ash | Lune | 7 |\n| Alder")
    assert not note


@pytest.mark.parametrize("order", ["prose first", "table first", "line by line"])
def test_prose_beside_a_table_stays_prose(order):
    prose, table = grid(700, zip(PROSE)), grid(700, MILLS, (330, 420, 500))
    rows = [(line, *row) for line, row in zip(PROSE, [*MILLS, ()], strict=True)]
    pages = {
        "prose first": prose + table,
        "table first": table + prose,
        "line by line": grid(700, rows, (60, 330, 420, 500)),
    }
    assert set(imported(pages[order])[0].split("\n\n")) == {" ".join(PROSE), MILLS_TABLE}


@pytest.mark.parametrize(("prose", "space"), [(PROSE, " "), (SPANISH * 2, " "), (CHINESE * 2, "")])
@pytest.mark.parametrize("is_line_by_line", [True, False])
def test_two_columns_of_prose_are_read_in_turn(prose, space, is_line_by_line):
    right = prose[::-1]
    page = lines(700, prose) + lines(700, right, 320)
    if is_line_by_line:
        page = grid(700, zip(prose, right, strict=True), (60, 320))
    assert imported(page)[0] == space.join(prose + right)


def test_columns_of_prose_over_several_pages_are_no_table():
    page = lines(700, PROSE * 3) + lines(700, PROSE * 3, 320)
    assert imported(page, page, page)[0] == " ".join(PROSE * 18)


def test_a_numbered_list_is_no_table():
    page = grid(700, [("1.", "Rye."), ("2.", "Oats."), ("3.", "Barley.")], (60, 90))
    assert imported(page)[0] == "1. Rye.\n\n2. Oats.\n\n3. Barley."


def test_a_table_with_unclear_columns_keeps_its_rows_apart_and_is_reported():
    places = [(60, 150, 400), (60, 300, 340), (60, 110, 300)]
    rows = [("Mill", "River and bank", "Sacks"), ("Alder by the weir", "Wend", "40 or so a day")]
    rows += [("Oak", "Lune, on the left bank", "215 in a good year")]
    page = "".join(grid(700 - 14 * n, [rows[n]], places[n]) for n in range(3))
    text, note = imported(page)
    assert text.split("\n\n") == [" ".join(row) for row in rows]
    assert "unclear columns" in note
    assert "page 1" in note


@pytest.mark.parametrize(
    ("words", "style", "pages"),
    [
        ("SAMPLE", {"y": 300, "size": 60, "angle": 45}, 1),
        ("NO COPIAR", {"y": 600, "size": 40, "angle": -30}, 2),
        ("样本", {"y": 300, "size": 60}, 3),
        ("SAMPLE", {"y": 470, "size": 60}, 1),
        ("SAMPLE", {"y": 200, "size": 60, "grey": 0.8}, 1),
        ("Lent to Ada", {"y": 300, "grey": 0.8}, 2),
        ("Lent to Ada", {"y": 200, "angle": 90}, 2),
    ],
)
@pytest.mark.parametrize("is_on_top", [True, False])
def test_a_watermark_is_dropped_and_reported(words, style, pages, is_on_top):
    mark, bodies = at(100, text=words, **style), [lines(500, turned(n)) for n in range(pages)]
    text, note = imported(*(body + mark if is_on_top else mark + body for body in bodies))
    assert text == " ".join(line for page in range(pages) for line in turned(page))
    assert f"“{words}” ({f'1–{pages}' if pages > 1 else 1})" in note


def test_a_large_title_is_no_watermark():
    text, note = imported(at(100, 450, "THE WEIR", 48), at(60, 700, "One", 24) + lines(660, PROSE))
    assert text.startswith("# THE WEIR\n\n## One")
    assert not note


@pytest.mark.parametrize(
    ("end", "start", "word"),
    [
        ("merry-go-", "round", "merry-go-round"),
        ("merry-", "go-round", "merry-go-round"),
        ("físico-químico-", "biológico", "físico-químico-biológico"),
        ("twenty-", "seven", "twenty-seven"),
        ("12-", "year", "12-year"),
        ("self-", "taught", "self-taught"),
        ("wash-", "ing", "washing"),
        ("far-riv-", "er", "far-river"),
    ],
)
def test_a_hyphen_at_a_lines_end_stays_if_it_is_the_words_own(end, start, word):
    page = lines(700, [*PROSE, f"{PROSE[0][: 33 - len(end)]} {end}", f"{start} today."])
    assert imported(page)[0].endswith(f" {word} today.")


@pytest.mark.parametrize(
    ("name", "x"), [("ADA", 200), ("ADA (CONT'D)", 200), ("MOLINERO", 60), ("老王", 200)]
)
@pytest.mark.parametrize("end", [".", " --"])
def test_a_speaker_at_the_top_of_a_page_starts_a_paragraph(name, x, end):
    action = [*PROSE, f"washing from the line by the mill{end}"]
    speech = at(x, 720, name) + at(min(x, 130), 708, "Bring it in.")
    text, _ = imported(lines(130, action), speech, size=LETTER)
    assert text.split("\n\n") == [" ".join(action), name, "Bring it in."]


def test_a_speaker_who_opens_every_page_is_no_running_head():
    pages = [at(200, 720, "ADA") + lines(708, turned(page), 130) for page in range(3)]
    assert imported(*pages, size=LETTER)[0].count("ADA") == 3


@pytest.mark.parametrize(
    ("font", "bullet"),
    [
        ("Symbol", "·"),
        ("Wingdings-Regular", "y"),
        ("Wingdings-Regular", "Ê"),
        ("Wingdings-Regular", "§"),
        ("ZapfDingbats", "n"),
    ],
)
@pytest.mark.parametrize("is_drawn_apart", [True, False])
def test_bullets_in_a_symbol_font_make_a_list(font, bullet, is_drawn_apart):
    marks = [at(60, y, bullet, font=font) for y in (700, 686)]
    rye, oats = at(78, 700, "rye", font="Times-Roman"), at(78, 686, "oats", font="Times-Roman")
    page = [*marks, rye, oats] if is_drawn_apart else [marks[0], rye, marks[1], oats]
    assert imported("".join(page))[0] == "- rye\n\n- oats"


def test_the_o_of_words_second_level_is_a_bullet():
    assert imported(at(60, 700, "o") + at(78, 700, "rye", font="Times-Roman"))[0] == "- rye"


def test_a_ticked_box_in_wingdings_keeps_its_tick():
    page = at(60, 700, "þ", font="Wingdings-Regular") + at(78, 700, "Insured")
    assert imported(page)[0] == "- ☑ Insured"


def test_a_box_for_a_missing_chinese_character_is_no_bullet():
    written = [*CHINESE, *CHINESE, "□。"]
    assert imported(lines(700, written))[0] == "".join(written)


def test_a_spanish_word_of_one_letter_is_no_bullet():
    written = [SPANISH[0], "y se quedó hasta que toda la gente", "o casi toda durmió."]
    assert imported(lines(700, written))[0] == " ".join(written)
