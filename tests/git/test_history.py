from hypothesis import given
from hypothesis import strategies as st

from agentctx._git import history
from agentctx._git.objects import Objects


@given(st.data())
def test_exclusive_commits_are_the_difference_of_ancestors(tmp_path, data):
    objects, ancestors = Objects(tmp_path), {}
    tree = objects.add_tree(None, {})
    for number in range(data.draw(st.integers(1, 25))):
        earlier = data.draw(st.sets(st.integers(0, number - 1), max_size=2)) if number else ()
        parents = [list(ancestors)[position] for position in earlier]
        commit = objects.add_commit(tree, sorted(parents), str(number), "a <a@b>", "a <a@b>")
        ancestors[commit] = {commit}.union(*(ancestors[parent] for parent in parents))
    tip, other = (list(ancestors)[data.draw(st.integers(0, number))] for _ in range(2))
    assert set(history.exclusive(objects, tip, other)) == ancestors[tip] - ancestors[other]
    shared = ancestors[tip] & ancestors[other]
    assert history.fork_point(objects, tip, other) in (shared or {None})
