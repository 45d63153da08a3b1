import pytest
from hypothesis import given
from hypothesis import strategies as st

from services.text.characters import length
from services.text.chunks import LONGEST_CHUNK, chunk_spans, model_text, window_spans

pytestmark = pytest.mark.quick

RUNS = st.tuples(
    st.sampled_from(["a", "word ", "Done. ", "霧", "霧。", " ", "\n", "😀"]), st.integers(1, 900)
)


@given(st.lists(RUNS, min_size=1, max_size=6))
def test_chunks_hold_all_of_a_paragraph_and_none_is_blank_or_too_long(runs):
    paragraph = "".join(unit * count for unit, count in runs)
    chunks = [paragraph[start:stop] for start, stop in chunk_spans(paragraph)]
    assert "".join("".join(chunks).split()) == "".join(paragraph.split())
    assert all(0 < length(model_text(chunk), han_counts=3) <= LONGEST_CHUNK for chunk in chunks)


def test_a_long_paragraph_is_cut_between_sentences_into_even_chunks():
    paragraph = "The tide went out, and came back again. " * 40
    first, second = (paragraph[start:stop] for start, stop in chunk_spans(paragraph))
    assert first == second == "The tide went out, and came back again. " * 20


def test_the_model_reads_a_paragraph_unwrapped_and_composed():
    assert model_text("la cancio\u0301n  \r\n  del mar") == "la canción del mar"
    assert model_text("霧很濃\r\n，船\n停了") == "霧很濃，船停了"


@given(st.lists(RUNS, min_size=1, max_size=6))
def test_windows_move_forward_leave_no_text_out_and_fit_the_model(runs):
    paragraph = "".join(unit * count for unit, count in runs).strip()
    windows = window_spans(paragraph)
    assert bool(windows) == (length(paragraph, han_counts=3) > 300)
    reached = 0
    for start, stop in windows:
        assert not paragraph[reached:start].strip()
        assert 0 < length(model_text(paragraph[start:stop]), han_counts=3) < 2000
        reached = max(reached, stop)
    assert not windows or reached == len(paragraph)


def test_windows_are_whole_sentences_that_overlap_by_half():
    paragraph = " ".join(f"Sentence {n} {'x' * 62}." for n in range(8))
    numbers = [paragraph[start:stop].split()[1::3] for start, stop in window_spans(paragraph)]
    assert numbers == [list("0123"), list("2345"), list("4567")]
