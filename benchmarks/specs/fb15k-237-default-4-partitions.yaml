model: complex
resources: {partitions: 4}
