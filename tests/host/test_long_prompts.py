"""What a run reports does not depend on how many chunks the prompt has."""

import pytest

from dev import host

TAGS = ", " + "masterpiece, best quality, " * 30


@pytest.mark.parametrize("method", ["paper", "divide_and_bind"])
def test_presence_is_that_of_the_first_chunk_alone(make_tiny, method):
    """Only the first layer read is used, so nothing before it has attended to the other chunks."""
    rig = make_tiny(transformer_depth_middle=-1, transformer_depth_output=[0, 0, 0, 0])
    long = rig.parse("a red cat and a blue bench" + TAGS, "cat: red\nbench: blue")
    parts = {"conditioning_to": rig.parse(), "conditioning_from": rig.encode(TAGS)}
    for positive in long, host.call("ConditioningConcat", **parts)[0]:
        [(embedding, _)] = positive
        assert embedding.shape[1] >= 3 * 77
        layers = rig.attention_inputs([[embedding[:, :77], {}]])
        report = rig.run(method, positive=positive)[1]
        assert report["images"][0]["steps"][0]["presence"] == rig.presence(layers)
