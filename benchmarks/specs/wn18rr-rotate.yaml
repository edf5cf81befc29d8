model: rotate
dim: 1000
epochs: 50
params: {loss: sampled_softmax, batch_size: 2048, negatives: 1024, relation_rate: 5, n3: 0.005, spare_source: true}
optimizer: {name: adagrad, lr: 0.2, schedule: linear}
evaluate: {patience: 20}
