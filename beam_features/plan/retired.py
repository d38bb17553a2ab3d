"""Keeping the ids of transformers that have left a spec, for the day on which they come back."""

from dataclasses import replace

from beam_features.plain import dump_versioned
from beam_features.plan.settings import parse_settings
from beam_features.plan.stored import VERSION, StoredNode, StoredPlan, StoredSpec, StoredStep

_MARK = "retired "


def with_retired(settings: bytes, outline: StoredPlan, earlier: bytes, where: str) -> bytes:
    """The settings, with one more spec for the fitted transformers that only the `earlier` settings have.

    `outline` is the plan of `settings` without its states, which saves reading them on most days.
    """
    before = parse_settings(earlier, where)
    present = {entry.name for entry in outline.fields}
    gone = [entry for entry in before.fields if entry.name not in present]
    gone = [entry for entry in gone if any(step.state is not None for step in entry.steps)]
    if not gone:
        return settings
    nodes: dict[str, StoredNode] = {}
    outputs = []
    for number, entry in enumerate(gone):
        own = (*entry.sources, *entry.steps)
        names = {node.name: f"{_MARK}{number}.{place}" for place, node in enumerate(own)}
        for node in own:
            node = replace(node, labels_of=None) if isinstance(node, StoredStep) else node
            inputs = tuple(names[name] for name in node.inputs)
            nodes[names[node.name]] = replace(node, name=names[node.name], inputs=inputs)  # type: ignore[arg-type]
        outputs.append(names[entry.steps[-1].name])
    now = parse_settings(settings, where)
    merged = replace(
        now,
        columns=before.columns | now.columns,
        specs=(*now.specs, StoredSpec(_MARK.strip(), tuple(outputs))),
        nodes=(*now.nodes, *nodes.values()),
        suffixed_names=tuple(dict.fromkeys([*now.suffixed_names, *before.suffixed_names])),
    )
    return dump_versioned(merged, VERSION).encode()
