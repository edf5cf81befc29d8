model: rotate
dim: 1000
epochs: 25
params: {loss: sampled_softmax, batch_size: 2048, negatives: 2048, relation_rate: 5}
optimizer: {name: adagrad, lr: 0.1, schedule: linear}
evaluate: {patience: 20}
