import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.retrieval.inverted_index import InvertedIndex
from agents.retrieval.text_index import TextIndex

TEXTS = {"renew": "Members renew a loan online", "fine": "Late books cost a fine", "room": "Book a study room"}


def test_keywords_match_across_word_forms(embedder):
    scores = TextIndex(embedder, TEXTS).score_sparse(["renewing loans", TEXTS["fine"], "the of", "zebra"])
    assert scores[0, 0] > 0.5
    assert list(scores[0, 1:]) == [0, 0]
    assert scores[1, 1] == pytest.approx(1)
    assert not scores[2:].any()


def test_dense_score_matches_without_a_shared_word(embedder):
    index = TextIndex(embedder, TEXTS)
    assert index.ids[index.score_dense(["penalty for overdue novels"]).argmax()] == "fine"


def test_key_subset_scores_equal_full_index_scores(embedder):
    index = TextIndex(embedder, TEXTS)
    index.put({f"note {number}": f"Note {number}" for number in range(10)})
    alone = index.score_sparse(["book a loan"], ["room", "renew"])
    assert alone == pytest.approx(index.score_sparse(["book a loan"])[:, [2, 0]], abs=1e-6)
    assert alone == pytest.approx(index.score_sparse(["book a loan"], ["room", "renew"]), abs=1e-6)
    assert index.score_sparse(["book"], []).shape == (1, 0)
    paired = index.score_dense_pairs(["book a loan"] * 2, ["room", "renew"])
    assert paired == pytest.approx(index.score_dense(["book a loan"])[0, [2, 0]], abs=1e-6)


def test_empty_index_and_empty_queries_return_empty_scores(embedder):
    assert TextIndex(embedder).score_sparse(["loan"]).shape == (1, 0)
    assert TextIndex(embedder, TEXTS).score_sparse([]).shape == (0, 3)
    assert TextIndex(embedder, {"blank": ""}).score_sparse(["loan"]).tolist() == [[0]]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.none() | st.sampled_from(["", *TEXTS.values()])), max_size=8))
def test_an_edited_index_scores_like_a_new_one(embedder, edits):
    index = TextIndex(embedder)
    for key, text in edits:
        index.remove([key]) if text is None else index.put({key: text})
        index.score_sparse(["book"])
    fresh = TextIndex(embedder, index.texts)
    assert np.allclose(index.score_sparse(["book a late loan"]), fresh.score_sparse(["book a late loan"]))
    assert index.get_keys_with_term("book") == fresh.get_keys_with_term("book")


def test_nearest_term_sets_put_an_equal_set_first_even_if_all_its_terms_are_common():
    index = InvertedIndex((number, ["export", "report", str(number)]) for number in range(400))
    index.put(400, ["export", "report"])
    assert index.find_nearest(frozenset(["export", "report"]))[0] == 400
    index.remove(400)
    assert 400 not in index.find_nearest(frozenset(["export", "report"]))


def test_keys_with_equal_terms_are_removed_from_a_copy_only():
    terms = frozenset({"renew", "loan"})
    index = InvertedIndex((key, terms) for key in "abc")
    copied = index.copy()
    copied.remove("b")
    copied.put("d", terms)
    assert (index.find_nearest(terms), copied.find_nearest(terms)) == (list("abc"), list("acd"))
