"""What an assignment sets when its left side goes through a swizzle, such as `v.zx`."""

from portbench.wgsl import tree
from portbench.wgsl.errors import Invalid
from portbench.wgsl.types import I32, Array, Reference

Target = tuple[tree.Expression, tuple[int, ...]]


def target_of(node: tree.Expression) -> Target:
    """A vector and the components of it that are set, or else what is set whole."""
    if isinstance(node, tree.Index) and isinstance(node.base, tree.Swizzle):
        return _component(node, *_flattened(node.base)), ()
    if not isinstance(node, tree.Swizzle):
        return node, ()
    vector, components = _flattened(node)
    if len(set(components)) < len(components):
        raise Invalid("this sets a component twice")
    return vector, components


def _flattened(node: tree.Swizzle) -> Target:
    if isinstance(node.base, tree.Swizzle):
        vector, inner = _flattened(node.base)
        return vector, tuple(inner[each] for each in node.components)
    return node.base.reference if isinstance(node.base, tree.Load) else node.base, node.components


def _component(
    node: tree.Index, vector: tree.Expression, components: tuple[int, ...]
) -> tree.Expression:
    """`v.zx[i]` is `v[array(2, 0)[i]]`."""
    if not isinstance(whole := vector.type, Reference):
        return node
    place = node.line, node.column
    table = tree.Constant(*place, Array(I32, len(components)), components)
    index = tree.Index(*place, I32, table, node.index)
    return tree.Index(*place, Reference(whole.space, node.type, whole.access), vector, index)
