model: deepwalk
epochs: 1600
params: {window: 8, weight_decay: 0.022, negatives: 0.8, negative_power: 0.25, precision: float16}
optimizer: {lr: 0.11}
