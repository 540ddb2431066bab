import random

from agents.story.nested_terms import NestedTermIndex


def test_subsets_and_supersets_are_those_of_a_full_scan_also_after_removals_from_a_copy():
    generator = random.Random(0)
    term_sets = {key: frozenset(generator.sample("abcdefghijkl", generator.randint(1, 6))) for key in range(60)}
    original = NestedTermIndex()
    for key, terms in term_sets.items():
        original.put(key, terms)
    reduced = original.copy()
    for key in range(20):
        reduced.remove(key, term_sets[key])
    for index, keys in ((original, range(60)), (reduced, range(20, 60))):
        for terms in term_sets.values():
            for size in range(1, 7):
                nested = [key for key in keys if term_sets[key] <= terms or term_sets[key] >= terms]
                assert sorted(index.find_nested(terms, [size])) == [
                    key for key in nested if len(term_sets[key]) == size
                ]
