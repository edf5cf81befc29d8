model: simple
dim: 2000
epochs: 25
params: {loss: softmax, batch_size: 1000, n3: 0.07, relation_weight: 0}
optimizer: {name: adagrad, lr: 0.2, schedule: linear}
evaluate: {patience: 20}
