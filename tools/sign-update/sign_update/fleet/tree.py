"""A fleet's Merkle tree (docs/package-format.md), without the subtrees that hold no device."""

from sign_update.package.proof import node_hash

HASH_SIZE = 32


def depth_for(count: int) -> int:
    return max(1, (count - 1).bit_length())


def level_widths(count: int) -> list[int]:
    """How many hashes each level below the root keeps, leaves first. Each is even."""
    widths = []
    for _ in range(depth_for(count)):
        count += count % 2
        widths.append(count)
        count //= 2
    return widths


def build_tree(leaves: bytes) -> tuple[list[bytes], bytes]:
    """The levels below the root, each as its hashes joined, and the root."""
    levels = []
    level = leaves
    unused = bytes(HASH_SIZE)  # the hash of a subtree of this height that holds no device
    for width in level_widths(len(leaves) // HASH_SIZE):
        if len(level) < width * HASH_SIZE:
            level += unused
        levels.append(level)
        parents = bytearray()
        for left in range(0, len(level), 2 * HASH_SIZE):
            right = left + HASH_SIZE
            parents += node_hash(level[left:right], level[right : right + HASH_SIZE])
        level = bytes(parents)
        unused = node_hash(unused, unused)
    return levels, level
