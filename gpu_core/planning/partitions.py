"""The sizes of partitions. Each is a group of equal strips, padded with rows of no node."""

STRIPS_PER_PARTITION = 8


def strips_per_partition(nodes: int, partitions: int) -> int:
    return 1 if partitions == 1 else max(1, min(STRIPS_PER_PARTITION, nodes // partitions))


def rows_per_partition(nodes: int, partitions: int) -> int:
    strips = strips_per_partition(nodes, partitions)
    return strips * -(-nodes // (strips * partitions))
