"""Read a prompt with one token a piece. The real tokenizers are in tests/host/test_alignment.py."""

from frap_core.prompt import read


def reading(text, objects=""):
    return read(text, None, objects)


def described(text, objects="", roles=True):
    """The objects on one line, with each role, number and side that is not the plain one."""
    result, lines = reading(text, objects), []
    for name, one in zip(result.names, result.layout.subjects, strict=True):
        role = one.role if one.owner is None else f"of {result.names[one.owner]}"
        traits = [role, str(one.number or "many")]
        traits += [f"{side} {result.names[other]}" for side, other in one.sides]
        traits = ", ".join(trait for trait in traits if trait not in ("independent", "1"))
        words = ", ".join(word.text for word in one.modifiers)
        push = f"*{one.push}" if one.push != 1 else ""
        lines.append(
            name + push + f" [{traits}]" * bool(roles and traits) + f": {words}" * bool(words)
        )
    return "; ".join(lines)
