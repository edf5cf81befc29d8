model: distmult
dim: 1000
epochs: 30
params: {loss: softmax, batch_size: 1000, n3: 0.1, relation_weight: 0}
optimizer: {name: adagrad, lr: 0.3, schedule: linear}
evaluate: {patience: 20}
