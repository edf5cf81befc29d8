model: deepwalk
epochs: 1400
params: {window: 7, weight_decay: 0.023, negatives: 1, negative_power: 0.35, precision: float16}
optimizer: {lr: 0.075}
